//! `-replay`: a time-independent trace takes the place of the program.

use std::path::PathBuf;

use tutti_error::{Result, ensure};
use tutti_replay::Trace;

use crate::cluster::Cluster;
use crate::print_message;
use crate::report::{Destination, Report};

pub struct Replay {
    pub trace: PathBuf,
    /// What `-np` says.
    pub ranks: Option<u32>,
    pub cluster: Cluster,
    pub report: Option<Destination>,
}

impl Replay {
    /// Gives the exit status.
    pub fn run(self) -> Result<u8> {
        let (trace, name) = (Trace::load(&self.trace)?, self.trace.display().to_string());
        let (ranks, asked) = (trace.ranks(), self.ranks.unwrap_or(trace.ranks()));
        ensure!(asked == ranks, Arg, "-np is {asked}, but {name} has {ranks} ranks");
        let (result, notes) =
            tutti_replay::play(&trace, &self.cluster.platform, &self.cluster.place(ranks)?)?;
        print_message(&result);
        notes.lines().for_each(print_message);
        let mut report = Report::new(name);
        if self.report.is_some() {
            report.add("simulation", &result);
            report.add("replay", &notes);
        }
        Ok(report.finish(self.report, 0))
    }
}
