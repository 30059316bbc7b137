//! Running a job, with all that the command line puts around it.

use tutti_error::{Result, error};
use tutti_launch::{Launch, ReportFile, Settings};

use crate::report::{Destination, Report};
use crate::simulation::Simulation;
use crate::tools::Tools;

pub struct Job {
    pub launch: Launch,
    pub settings: Settings,
    pub simulation: Option<Simulation>,
    pub tools: Tools,
    pub report: Option<Destination>,
}

impl Job {
    /// Gives the exit status. An error means that it did not start.
    pub fn run(mut self) -> Result<u8> {
        let mut report = Report::new(command(&self.launch));
        let file = self.report.as_ref().map(|_| ReportFile::new()).transpose();
        let file = file.map_err(|cause| error!(Other, "--report: cannot share memory: {cause}"))?;
        self.settings.deadlock_report = file.clone();
        let status =
            self.tools.watch(self.settings, &mut report, |settings, report| match self.simulation {
                Some(simulation) => simulation.run(self.launch, settings, report),
                None => tutti_launch::run(&self.launch, settings),
            })?;
        if let Some(waits) = file.and_then(|file| file.report()) {
            report.add("deadlock", &waits);
        }
        let saved = self.report.map_or(Ok(()), |destination| report.save(destination, status));
        Ok(status.max(saved.inspect_err(|cause| crate::print_message(cause)).is_err().into()))
    }
}

/// The programs and their arguments, for a heading.
fn command(launch: &Launch) -> String {
    let programs = launch.programs.iter().map(|program| {
        let words = [&program.command].into_iter().chain(&program.args);
        Vec::from_iter(words.map(|word| word.to_string_lossy())).join(" ")
    });
    Vec::from_iter(programs).join(" : ")
}
