//! The tools that read the ranks' journals. They share one thread, beside the one that waits for the job.

use std::io::{self, PipeReader};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;

use tutti_checker::{Checker, Verdict};
use tutti_error::{Result, ensure, error};
use tutti_journal::{Recording, Tool};
use tutti_launch::Settings;
use tutti_sys::thread::without_signals;

use crate::profiling::Profiling;
use crate::report::{Destination, Report};

/// What the command line asks of them.
#[derive(Default)]
pub struct Options {
    pub check: bool,
    pub seed: Option<u64>,
    pub profile: bool,
    pub trace: Option<PathBuf>,
}

pub struct Tools {
    /// Absent if no tool is wanted.
    recording: Option<Recording>,
    profiling: Profiling,
}

impl Tools {
    pub fn new(options: Options, command: &str, report: Option<&Destination>) -> Result<Self> {
        let Options { check, seed, profile, trace } = options;
        ensure!(check || seed.is_none(), Arg, "--seed needs --check");
        let trace = trace.map(|path| Destination::create("--trace", &path)).transpose()?;
        let are_one = trace.as_ref().zip(report).is_some_and(|(trace, report)| trace.is_same_file(report));
        ensure!(!are_one, Arg, "--trace and --report need a file each");
        let page = report.is_some_and(Destination::is_page);
        let profiling = Profiling { table: profile, trace, page, command: command.into() };
        let recording = Recording { trace: profiling.needs_calls(), check, seed };
        Ok(Self { recording: (profile || recording.has_operations()).then_some(recording), profiling })
    }

    /// Watches the job that `launch` runs. Gives its exit status, which a tool may have made a failure.
    pub fn watch(
        self,
        mut settings: Settings,
        report: &mut Report,
        launch: impl FnOnce(&Settings, &mut Report) -> Result<u8>,
    ) -> Result<u8> {
        let Some(recording) = self.recording else { return launch(&settings, report) };
        let failed = |cause| error!(Other, "cannot read the ranks' journals: {cause}");
        let (journals, writer) = io::pipe().map_err(failed)?;
        settings.journals = Some((recording, Arc::new(writer)));
        // The launcher's signals must not come to this thread.
        let reader = without_signals(|| thread::spawn(|| self.read(journals)));
        let status = launch(&settings, report);
        drop(settings);
        let findings = reader.join().expect("a panic ends the process");
        let status = status?;
        let has_failed = findings.map_err(failed)?(report);
        Ok(status.max(has_failed.into()))
    }

    /// Gives what is to be done after the job's last output, which says whether the job is to fail.
    fn read(self, mut journals: PipeReader) -> io::Result<impl FnOnce(&mut Report) -> bool + Send> {
        let mut checker = self.recording.is_some_and(|recording| recording.check).then(Checker::default);
        let mut profiling = self.profiling.start();
        let mut tools: Vec<&mut dyn Tool> = profiling.tools().collect();
        tools.extend(checker.iter_mut().map(|checker| checker as &mut dyn Tool));
        let all = tutti_journal::read(&mut journals, &mut tools);
        // After an error, the ranks must not be left to wait for room.
        io::copy(&mut journals, &mut io::sink())?;
        let all = all?;
        let (is_empty, profiling) = (all.as_slice().is_empty(), profiling.finish(&all));
        let verdict = checker.filter(|_| !is_empty).map(|checker| checker.finish(&all));
        Ok(move |report: &mut Report| {
            if is_empty {
                crate::say("nothing was recorded, since no rank used Tutti's MPI library");
            }
            let has_failed = profiling.tell(report) || is_empty;
            verdict.is_some_and(|verdict| tell(&verdict, report)) || has_failed
        })
    }
}

/// Gives whether the job is to fail.
fn tell(verdict: &Verdict, report: &mut Report) -> bool {
    verdict.paragraphs().for_each(crate::say);
    report.add("check", verdict);
    verdict.errors > 0
}
