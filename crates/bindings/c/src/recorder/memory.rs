//! The program's own use of its buffers and windows, which a [`tutti_watch::Watch`] observes between calls.

use std::ffi::c_int;
use std::thread;
use std::time::Duration;

use tutti_journal::routine::{Name, Row};
use tutti_journal::{At, Exposure, Fault, Record};
use tutti_objects::Process;
use tutti_rma::Window;

use super::{Arguments, DEPTH, RecordedCall, Recorder, window};
use crate::handle::Handle;

/// The delay of a late put.
const DELAY: Duration = Duration::from_millis(1);

/// Whether only the program can write its buffers between calls: no thread of the library's does, no fabric and no GPU.
fn is_quiet(process: &Process) -> bool {
    let mut engine = process.engine();
    let router = engine.transport();
    router.is_one_host()
        && !router.forces_fabric()
        && tutti_sys::thread::count() == 0
        && !tutti_gpu::is_loaded()
}

impl Recorder {
    /// Records what the program has done since its last call.
    pub(super) fn end_interval(&mut self, call: &mut RecordedCall) {
        // What follows might be given the very block that the program has freed.
        let gone = self.check_memory(&call.args);
        let observations = self.output.watch.end(|| is_quiet(self.process));
        let now = self.output.now();
        // Another thread's call may have ended an operation or an epoch meanwhile. And the allocator uses a freed block.
        for observation in observations.iter().filter(|_| gone.is_none() && self.threads.is_alone()) {
            let at = match observation.site.clone() {
                Some(site) => At { site: self.output.number_site(site), ..observation.after },
                None => self.output.locate(&mut call.at),
            };
            self.output.write(&observation.record(at, now));
        }
        if let Some(fault) = gone {
            let at = self.output.locate(&mut call.at);
            self.output.write(&Record::Fault(at, fault));
        }
    }

    fn check_memory(&mut self, args: &Arguments) -> Option<Fault> {
        let watch = &mut self.output.watch;
        match args.row() {
            Row::WinFree => watch.check_memory(args.pointee::<Window>(Name::Win)?, true),
            row if window::is_sync(row) => watch.check_memory(args.handle::<Window>(Name::Win).bits(), false),
            Row::FreeMem => {
                watch.note_free_mem(args.word(Name::Base));
                None
            }
            _ => None,
        }
    }

    pub(super) fn delay_put(&mut self, call: &mut RecordedCall) {
        if matches!(call.args.row(), Row::Put | Row::Rput)
            && !self.process.is_simulated
            && self.output.watch.is_put_late(call.args.handle::<Window>(Name::Win).bits())
        {
            thread::sleep(DELAY);
            call.at.time = self.output.now();
        }
    }

    pub(super) fn begin_interval(&mut self, call: &mut RecordedCall, code: c_int) {
        if code == abi::MPI_SUCCESS {
            self.note_exposure(call);
        } else {
            self.output.watch.forget_buffers();
        }
        // A callback's call returns into the library's, which goes on to use the buffers.
        if DEPTH.get() == 1 && self.threads.is_alone() {
            self.output.watch.begin(At { time: call.end, ..call.at }, || is_quiet(self.process));
        }
    }

    fn note_exposure(&mut self, call: &mut RecordedCall) -> Option<()> {
        let args = call.args;
        let handle = match args.row() {
            Row::WinCreate | Row::WinAllocate | Row::WinAllocateShared => {
                args.pointee::<Window>(Name::Win)?
            }
            Row::WinAttach | Row::WinDetach => args.handle::<Window>(Name::Win).bits(),
            _ => return None,
        };
        let window = args.mpi.find::<Window>(Handle::new(handle))?;
        let (start, base) = match args.row() {
            Row::WinDetach => {
                self.output.write(&Record::Detached(handle, args.word(Name::Base)));
                return None;
            }
            Row::WinAttach => (args.word(Name::Base), 0),
            Row::WinCreate => (args.word(Name::Base), args.word(Name::Base)),
            _ => (window.own().base as u64, window.own().base as u64),
        };
        let memory = Some(start..start.checked_add(args.word(Name::Size))?).filter(|it| !it.is_empty())?;
        self.output.describe_comm(handle, &window.comm, &*window);
        // The program has yet to name it.
        self.output.invalidate(handle);
        let at = self.output.locate(&mut call.at);
        self.output.write(&Record::Exposed(Exposure { at, window: handle, memory, base }));
        Some(())
    }
}
