//! `--gdb`: a gdb around each rank, and one prompt for all.
//!
//! The [`console`] starts a second `mpiexec` for the job, and talks through its standard streams, which reach every host. Each
//! line of input is an [`Order`] that all ranks read. Around each rank is a third kind of `mpiexec`, which [drives](rank) gdb and
//! puts each [`Answer`] into the job's output, after a mark.

pub mod console;
mod fold;
mod machine_interface;
pub mod rank;

use std::env;
use std::io::{BufRead, BufReader, Read};
use std::ops::RangeInclusive;
use std::sync::mpsc::Sender;

use serde::{Deserialize, Serialize};
use tutti_error::{Result, ensure, error};
use tutti_launch::{Launch, Output, Readers, Settings};

/// The first argument of the `mpiexec` that runs the job,
pub const JOB_FLAG: &str = "--gdb-job";
/// and of that around each rank.
pub const RANK_FLAG: &str = "--gdb-rank";

/// What comes before an answer. The program's own output may be before it in the same line.
const MARK: &str = "\x1etutti-gdb ";

type Ranks = Vec<RangeInclusive<u32>>;

#[derive(Serialize, Deserialize)]
struct Order {
    ranks: Ranks,
    /// A command of gdb's, which gets one answer. Without one, the ranks are to be interrupted.
    command: Option<String>,
}

/// What gdb has printed for one command, or on starting.
#[derive(Serialize, Deserialize)]
struct Answer {
    rank: u32,
    /// That of the job.
    size: u32,
    text: String,
    /// Whether the program has run to its end.
    has_exited: bool,
}

/// Puts a gdb around each rank of a job.
pub fn wrap(launch: &mut Launch, settings: &mut Settings) -> Result {
    ensure!(
        settings.output == Output::default(),
        Arg,
        "--gdb cannot go with options that mark or redirect output"
    );
    let own = env::current_exe().map_err(|cause| error!(Io, "cannot find mpiexec's own file: {cause}"))?;
    for program in &mut launch.programs {
        let command = std::mem::replace(&mut program.command, own.clone().into());
        program.args.splice(..0, [RANK_FLAG.into(), command]);
    }
    settings.readers = Readers(vec![0..=u32::MAX]);
    Ok(())
}

/// Starts a thread that sends an event for each line of a stream, and one for its end.
fn forward_lines<E: Send + 'static>(
    stream: impl Read + Send + 'static,
    events: &Sender<E>,
    event: fn(Option<Vec<u8>>) -> E,
) {
    let events = events.clone();
    std::thread::spawn(move || {
        let lines = BufReader::new(stream).split(b'\n').map_while(|line| line.ok());
        lines.map(Some).chain([None]).try_for_each(|line| events.send(event(line)).ok())
    });
}
