//! Calls under `--check`, `--profile`, `--trace` or `-trace-ti`: each is described in the journal, around its usual course.
//!
//! Only the exports know of this module. What a call does is read from its raw arguments, by their names in the API
//! table, and what came of it from its results. Whatever has wrong arguments is left out, since its body will refuse it.

mod arguments;
mod buffers;
mod checksum;
mod collective;
mod interval;
mod memory;
mod objects;
mod output;
mod p2p;
mod perturb;
mod requests;
mod sampler;
mod threads;
mod volume;
mod window;

use std::cell::{Cell, OnceCell, RefCell};
use std::ffi::c_int;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use arguments::Arguments;
pub use arguments::Word;
use output::Output;
use requests::{Requests, Started};
use tutti_error::{Class, Error, Result, ensure, error};
use tutti_journal::routine::{Form, Kind, MAX_PARAMETERS, Name, Row};
use tutti_journal::{At, Fault, Record, Recording, Routine, VERSION, Writer};
use tutti_objects::{Process, lock};
use tutti_site::{Place, has_python, python_place};

use crate::entry::{Call, Hooks};
use crate::state::{Guarded, Mpi};

/// Present if the launcher has a tool that records the calls.
static RECORDER: Guarded<OnceCell<RefCell<Recorder>>> = Guarded::new(OnceCell::new());

static IS_ON: AtomicBool = AtomicBool::new(false);

/// Whether calls are only counted.
static ONLY_COUNTS: AtomicBool = AtomicBool::new(false);

/// Whether a tool needs the records of all calls.
static NEEDS_ALL: AtomicBool = AtomicBool::new(false);

/// What the records for a profile alone may cost: so many nanoseconds, and one part in so many of the time.
const PROFILE_ALLOWANCE: (u64, u64) = (50_000_000, 50);

thread_local! {
    /// How many calls this thread is in.
    static DEPTH: Cell<u32> = const { Cell::new(0) };
}

/// All that an export pays when nothing is recorded.
#[inline(always)]
pub fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

/// Runs a function, unrecorded, with its arguments.
type Run = unsafe fn(&[u64; MAX_PARAMETERS]) -> c_int;

/// What must be remembered from one call to another.
struct Recorder {
    process: &'static Process,
    output: Output,
    requests: Requests,
    probes: p2p::Probes,
    threads: threads::Threads,
    windows: window::Checksums,
    perturbation: perturb::Perturbation,
    buffers: buffers::Buffers,
    sampler: sampler::Sampler,
    intervals: Option<interval::Intervals>,
}

/// One call, while it runs. It holds shared objects, so it must be dropped under the lock.
struct RecordedCall<'a> {
    args: Arguments<'a>,
    /// What the shim gets, which may have another status or source.
    passed: [u64; MAX_PARAMETERS],
    /// Its start. The site is filled in when a record needs it.
    at: At,
    end: u64,
    started: Vec<Started>,
    /// The requests, message or object that it may take away.
    handles: Vec<u32>,
    /// In place of those that the program ignores.
    statuses: Vec<abi::Status>,
}

/// A function's words, and then zeros. Copying them later, by their number, would stall the processor.
#[inline(always)]
pub fn padded<const N: usize>(words: [u64; N]) -> [u64; MAX_PARAMETERS] {
    let mut all = [0; MAX_PARAMETERS];
    all[..N].copy_from_slice(&words);
    all
}

/// Runs a call of the routine with this number.
///
/// # Safety
/// The words are arguments as the standard requires of that routine, and `run` runs it.
#[inline(never)]
pub unsafe fn call(number: u16, given: &[u64; MAX_PARAMETERS], run: Run) -> c_int {
    let run_recorded = if ONLY_COUNTS.load(Relaxed) { count::<true> } else { record };
    // SAFETY: passed on from the caller.
    nested(|| unsafe { run_recorded(Routine(number), given, run) })
}

#[inline(always)]
fn nested(call: impl FnOnce() -> c_int) -> c_int {
    DEPTH.with(|depth| {
        depth.update(|depth| depth + 1);
        let code = call();
        depth.update(|depth| depth - 1);
        code
    })
}

/// As [`call`], for a routine that a signal handler may call. It goes unrecorded if its own thread may hold the lock.
///
/// # Safety
/// As for [`call`].
pub unsafe fn call_signal_safe(number: u16, given: &[u64; MAX_PARAMETERS], run: Run) -> c_int {
    // SAFETY: passed on from the caller.
    unsafe {
        if DEPTH.get() > 0 && lock::is_taken() {
            run(given)
        } else if NEEDS_ALL.load(Relaxed) {
            call(number, given, run)
        } else {
            nested(|| count::<false>(Routine(number), given, run))
        }
    }
}

/// As [`call`], with counts only. Unless it samples call sites, it allocates nothing.
unsafe fn count<const SAMPLES: bool>(routine: Routine, given: &[u64; MAX_PARAMETERS], run: Run) -> c_int {
    let (args, start) = with_recorder(|recorder, mpi| {
        // SAFETY: the caller vouches for the arguments.
        let args = unsafe { Arguments::new(mpi, routine, given) };
        (args, recorder.enter(&args))
    });
    // SAFETY: passed on from the caller.
    let code = unsafe { run(given) };
    if let (_, Some(ticks)) = with_recorder(|recorder, _| recorder.leave(&args, start, code))
        && SAMPLES
    {
        charge_site(&mut At { routine, site: 0, thread: 0, time: 0 }, ticks);
    }
    code
}

/// As [`call`], with records.
#[inline(never)]
unsafe fn record(routine: Routine, given: &[u64; MAX_PARAMETERS], run: Run) -> c_int {
    if is_datatype_query(routine.row()) && with_recorder(|recorder, _| recorder.may_skip_queries()) {
        // SAFETY: passed on from the caller.
        return unsafe { run(given) };
    }
    let script = script_place(|recording| recording.check);
    let (mut call, start) = with_recorder(|recorder, mpi| {
        // SAFETY: the caller vouches for the arguments.
        let args = unsafe { Arguments::new(mpi, routine, given) };
        (recorder.before(args, script), recorder.enter(&args))
    });
    perturb::perturb(&mut call);
    // SAFETY: passed on from the caller. Any status that is not the caller's is in `call`.
    let code = unsafe { run(&call.passed) };
    let (bytes, sample) = with_recorder(|recorder, _| {
        call.end = recorder.output.now();
        recorder.leave(&call.args, start, code)
    });
    sample.inspect(|&ticks| charge_site(&mut call.at, ticks));
    with_recorder(|recorder, _| recorder.after(call, code, bytes));
    code
}

/// Whether a call only reads a datatype. Programs make such calls for each element of a buffer.
fn is_datatype_query(row: Row) -> bool {
    matches!(row, Row::TypeSize | Row::TypeGetExtent | Row::TypeGetTrueExtent | Row::TypeGetEnvelope)
}

#[cold]
fn charge_site(at: &mut At, ticks: u64) {
    let script = script_place(|_| at.site == 0);
    with_recorder(|recorder, _| recorder.charge_site(at, script, ticks));
}

/// The line of a Python program, if that is wanted. Asking takes the interpreter's lock, which another thread might keep
/// in an MPI call until this one has gone on.
fn script_place(is_wanted: impl FnOnce(Recording) -> bool) -> Option<Place> {
    let is_wanted = |recorder: &mut Recorder, _| {
        is_wanted(recorder.output.recording) && recorder.threads.is_only_caller()
    };
    (has_python() && with_recorder(is_wanted)).then(python_place)?
}

#[inline(always)]
fn with_recorder<R>(work: impl FnOnce(&mut Recorder, &'static Mpi) -> R) -> R {
    Mpi::aside(
        #[inline(always)]
        |mpi| work(&mut RECORDER.get(mpi).get().expect("the flag is raised").borrow_mut(), mpi),
    )
}

/// The hooks by which calls report to the [`Recorder`].
pub struct RecorderHooks;

impl Hooks for RecorderHooks {
    /// Starts to record, if the launcher wants that.
    fn joined(&self, mpi: &Mpi, process: &'static Process) -> Result {
        let Some(version) = process.job.borrow_mut().wants_journal() else { return Ok(()) };
        ensure!(version == VERSION, Other, "the tools of Tutti {version:.40} cannot record Tutti {VERSION}");
        let (writer, memory) =
            Writer::new().map_err(|cause| error!(Other, "cannot keep a journal: {cause}"))?;
        process.job.borrow_mut().hand_over_journal(memory)?;
        let output = Output::new(process, writer);
        let recording = output.recording;
        let (requests, probes, windows, buffers) = Default::default();
        let sampler = sampler::Sampler::new(recording.profile);
        let (threads, perturbation) = (threads::Threads::new(), perturb::Perturbation::new(recording.seed));
        let intervals = recording.intervals.then(interval::Intervals::new);
        let recorder = Recorder {
            process,
            output,
            requests,
            probes,
            threads,
            windows,
            perturbation,
            buffers,
            sampler,
            intervals,
        };
        RECORDER.get(mpi).get_or_init(|| RefCell::new(recorder));
        NEEDS_ALL.store(recording.needs_all(), Relaxed);
        IS_ON.store(true, Relaxed);
        Ok(())
    }

    /// Notes the call, which began before anything was recorded.
    fn initialized(&self, cx: &Call) {
        within(cx, |recorder, at| recorder.threads.init = Some(at));
        RECORDER.get(cx).get().inspect(|recorder| recorder.borrow_mut().start_stopwatch());
    }

    fn failed(&self, cx: &Call, error: &Error) {
        let fault = match error.class() {
            Class::RmaSync => Fault::Epoch(error.to_string()),
            class if is_misuse(class) => {
                Fault::Failed { class: class.name().into(), message: error.to_string() }
            }
            _ => return,
        };
        within(cx, |recorder, at| recorder.output.write(&Record::Fault(at, fault)));
    }
}

/// Whether a class tells of a mistake in the program, and not of the files, memory or peers that it happens to meet.
#[rustfmt::skip]
fn is_misuse(class: Class) -> bool {
    use Class::*;
    matches!(
        class,
        Buffer | Count | Type | Tag | Comm | Rank | Request | Root | Group | Op | Topology | Dims | Arg | Truncate
        | Amode | Assert | Base | Disp | File | InfoKey | InfoValue | Info | Keyval | Locktype | NotSame
        | RmaRange | RmaFlavor | Size | Win | Session | Errhandler
    )
}

/// Does something for the checker from within a call's body.
fn within(cx: &Call, work: impl FnOnce(&mut Recorder, At)) {
    if let Some(recorder) = RECORDER.get(cx).get()
        && let recorder = &mut *recorder.borrow_mut()
        && recorder.output.recording.check
        && let Some(routine) = Routine::named(cx.routine.name)
    {
        let mut at = recorder.now_at(routine);
        let at = recorder.output.locate(&mut at);
        work(recorder, at);
    }
}

impl Recorder {
    #[inline(always)]
    fn enter(&mut self, args: &Arguments) -> u64 {
        if args.row() == Row::RequestFree {
            self.requests.forget_bytes(args);
        }
        let tick = self.output.tick();
        self.output.writer.enter(args.routine, tick);
        tick
    }

    /// Counts a call, and gives its bytes, and the ticks to charge its site with.
    #[inline(always)]
    fn leave(&mut self, args: &Arguments, start: u64, code: c_int) -> (u64, Option<u64>) {
        let end = self.output.tick();
        let bytes = if code == abi::MPI_SUCCESS { self.requests.bytes_started(args) } else { 0 };
        self.output.writer.leave(args.routine, [start, end], bytes);
        (bytes, self.sampler.sample(args.routine, end.saturating_sub(start)))
    }

    /// The checker would learn nothing from a query but its thread, and its failure comes by the hooks.
    fn may_skip_queries(&mut self) -> bool {
        let Recording { profile, trace, .. } = self.output.recording;
        !profile && !trace && self.threads.is_only_caller()
    }

    fn now_at(&mut self, routine: Routine) -> At {
        At { routine, site: 0, thread: self.threads.number(), time: self.output.now() }
    }

    /// What may block is recorded now, in case it never returns. All else waits until it has succeeded.
    fn before<'a>(&mut self, args: Arguments<'a>, script: Option<Place>) -> RecordedCall<'a> {
        self.stop_stopwatch();
        let (started, handles, statuses) = Default::default();
        let site = script.map_or(0, |place| self.output.locate_in_script(place));
        let at = At { site, ..self.now_at(args.routine) };
        let mut call = RecordedCall { args, passed: *args.words, at, end: 0, started, handles, statuses };
        if self.output.recording.trace {
            self.output.write(&Record::Enter(at));
        }
        call.handles = args.consumed();
        if self.output.recording.check {
            self.end_interval(&mut call);
            self.enter_thread(&mut call);
            self.check_sessions(&mut call);
            self.locate_buffers(&mut call);
            self.check_origins(&mut call);
            self.note_assertions(&mut call);
            self.delay_put(&mut call);
        }
        self.before_requests(&mut call);
        if args.form() == Form::Blocking {
            call.started = self.operations(&mut call).iter().map(|it| self.begin(it, at)).collect();
        }
        call.keep_statuses();
        if matches!(args.row(), Row::Finalize | Row::SessionFinalize) && self.process.open_sessions() == 1 {
            let at = self.output.locate(&mut call.at);
            self.output.write(&Record::Finishing(at));
        }
        call
    }

    fn after(&mut self, mut call: RecordedCall, code: c_int, bytes: u64) {
        self.after_requests(&mut call, code);
        // These free their object even when they fail, as after a death.
        let has_freed = || {
            matches!(call.args.row(), Row::WinFree | Row::FileClose) && call.args.consumed() != call.handles
        };
        if code == abi::MPI_SUCCESS || has_freed() {
            self.note_probe(&mut call);
            self.note_window(&mut call);
            self.note_objects(&mut call);
            if matches!(call.args.row(), Row::Finalize | Row::SessionFinalize)
                && self.process.open_sessions() == 0
            {
                self.finish();
            }
        }
        self.threads.leave(&call.at);
        if self.output.recording.trace {
            self.output.write(&Record::Leave { thread: call.at.thread, time: call.end, bytes });
        }
        if self.output.recording.check {
            self.begin_interval(&mut call, code);
        }
        self.limit_cost(call.end);
        self.start_stopwatch();
    }

    fn limit_cost(&mut self, time: u64) {
        let (Output { recording, writer, .. }, (fixed, parts)) = (&self.output, PROFILE_ALLOWANCE);
        if !recording.needs_all()
            && writer.cost().checked_sub(fixed).is_some_and(|cost| cost > writer.now() / parts)
            && !ONLY_COUNTS.swap(true, Relaxed)
        {
            self.output.write(&Record::CountsOnly { time });
        }
    }

    fn finish(&mut self) {
        let mut active = Vec::from_iter(self.requests.take_active().filter(|_| self.output.recording.check));
        active.sort_by_key(|at| at.site);
        active.into_iter().for_each(|at| self.output.write(&Record::Fault(at, Fault::Incomplete)));
        self.output.write(&Record::Finished);
    }
}

impl RecordedCall<'_> {
    fn pass(&mut self, name: Name, word: u64) {
        if let Some(place) = self.args.place(name) {
            self.passed[place] = word;
        }
    }

    fn status_name(&self) -> Name {
        if self.args.has(Name::Status) { Name::Status } else { Name::ArrayOfStatuses }
    }

    /// Has statuses written, though the program may ignore them.
    fn keep_statuses(&mut self) {
        let kinds = &self.args.routine.description().kinds;
        if kinds.contains(&Kind::StatusOut) || kinds.contains(&Kind::StatusesOut) {
            let name = self.status_name();
            if [0, abi::MPI_STATUS_IGNORE, abi::MPI_STATUSES_IGNORE]
                .contains(&(self.args.word(name) as usize))
            {
                let empty =
                    abi::Status { source: 0, tag: 0, error: 0, internal: abi::Internal::new(0, false) };
                self.statuses = vec![empty; self.handles.len().max(1)];
                let address = self.statuses.as_mut_ptr().to_word();
                self.pass(name, address);
            }
        }
    }

    /// A status that the call has written.
    fn status(&self, place: usize) -> abi::Status {
        let statuses = self.passed[self.args.place(self.status_name()).expect("the call has a status")];
        // SAFETY: the C caller or `keep_statuses` has given room for each status that a call writes.
        unsafe { <*mut abi::Status>::from_word(statuses).add(place).read() }
    }
}
