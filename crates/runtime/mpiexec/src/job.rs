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
        let destination = self.report.take();
        let (status, report) = self.measure(destination.is_some())?;
        Ok(report.finish(destination, status))
    }

    /// Runs it, and gives its exit status with the tools' findings. Those on a deadlock come only if it `is_reported`.
    pub fn measure(mut self, is_reported: bool) -> Result<(u8, Report)> {
        let mut report = Report::new(self.command());
        let file = is_reported.then(ReportFile::new).transpose();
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
        Ok((status, report))
    }

    /// The programs and their arguments, for a heading.
    pub fn command(&self) -> String {
        let programs = self.launch.programs.iter().map(|program| {
            let words = [&program.command].into_iter().chain(&program.args);
            Vec::from_iter(words.map(|word| word.to_string_lossy())).join(" ")
        });
        Vec::from_iter(programs).join(" : ")
    }

    pub fn ranks(&self) -> u64 {
        self.launch.programs.iter().map(|program| u64::from(program.ranks)).sum()
    }
}
