//! `tutti calibrate`: measures real hosts with jobs of its own, and describes them as a platform.

mod fit;
mod measure;
#[expect(unsafe_code)]
mod mpi;
mod xml;

use std::ffi::OsString;
use std::process::{Command, Stdio};

use measure::Measurements;
pub use measure::measure;
use tutti_error::{Result, ensure, error};
use tutti_tools::Location;

/// The text of the platform. `options` are `mpiexec`'s, and say which hosts there are and how to reach them.
pub fn calibrate(options: &[OsString]) -> Result<String> {
    let bin = Location::find()?.prefix.join("bin");
    let job = |options: &[OsString], more: &[&str], messages: bool| -> Result<Measurements> {
        let mut command = Command::new(bin.join("mpiexec"));
        command.args(options).args(more).arg(bin.join("tutti")).arg("calibrate");
        command.arg(format!("--times-messages={messages}")).stdin(Stdio::null()).stderr(Stdio::inherit());
        let output = command.output().map_err(|cause| error!(Io, "cannot run mpiexec: {cause}"))?;
        ensure!(output.status.success(), Other, "the measuring job failed ({})", output.status);
        serde_json::from_slice(&output.stdout)
            .map_err(|cause| error!(Other, "the measuring job's output: {cause}"))
    };
    // With one rank on each host, nothing competes with what is measured.
    let own = job(&[], &["-n", "1"], false)?.hosts.remove(0);
    let hosts = job(options, &["-N", "1"], false)?.hosts;
    let within = job(options, &["-N", "2", "-n", "2"], true)?.timings;
    let between = (hosts.len() > 1).then(|| job(options, &["-N", "1", "-n", "2"], true)).transpose()?;
    Ok(xml::platform(own.speed, &hosts, &fit::fit(&within, between.as_ref().map(|it| &it.timings[..]))))
}
