//! What a process does differently as a rank of a simulation, where time passes only while it waits for it.

use std::cell::RefCell;
use std::path::Path;
use std::ptr;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::time::Duration;

use tutti_coll::Plan;
use tutti_engine::{Mode, OpId, Patience, Schedule, Started};
use tutti_error::{Result, ensure};
pub use tutti_sim_rank::clock as virtual_clock;
use tutti_transport::simulated::{Alarm, DiskAccess, Poll, SendCall, SimulatedNetwork};
use tutti_transport::{Frames, Transport};

use crate::{Awaited, Process, lock};

/// For the lock and the clock, which are entered with no process at hand.
static PROCESS: AtomicPtr<Process> = AtomicPtr::new(ptr::null_mut());

/// How many values of [`ClockHold`] there are.
static CLOCK_HOLDS: AtomicUsize = AtomicUsize::new(0);

/// Whether the rank has accessed a disk and not yet waited for that, and whether its accesses are nonblocking just now.
static OWES_DISK_TIME: AtomicBool = AtomicBool::new(false);
static IS_IN_BACKGROUND: AtomicBool = AtomicBool::new(false);

/// Call this with the lock held.
fn process() -> &'static Process {
    // SAFETY: it is set, to a leaked value, before the lock is first released under a virtual clock.
    unsafe { &*PROCESS.load(Relaxed) }
}

/// Runs the engine through the time for which the program has computed, if it must. The lock has just been taken.
pub(crate) fn begin_call() {
    if CLOCK_HOLDS.load(Relaxed) > 0 {
        return;
    }
    let process = process();
    let lag = || {
        let is_idle = process.engine().is_idle() && !process.has_services();
        process.with_simulated_network(|network| network.begin_call(is_idle)).flatten()
    };
    while let Some(time) = lag() {
        process.await_alarm(Alarm::At(time));
    }
    if OWES_DISK_TIME.load(Relaxed) {
        OWES_DISK_TIME.store(false, Relaxed);
        let (started, _) = process.disk_accesses();
        process.wait_until(|| process.disk_accesses().1 >= started);
    }
}

/// A disk of the simulated platform.
#[derive(Clone, Copy)]
pub struct SimulatedDisk(u32);

impl SimulatedDisk {
    /// The one that holds a file. There is none in a real run, or on a host with no disks.
    pub fn of(path: &Path) -> Option<Self> {
        virtual_clock()?.disk_of(path).map(Self)
    }

    /// Takes the time of a read or a write that has just been made. The library's lock is held.
    pub fn access(self, is_write: bool, len: usize) {
        if len > 0 {
            let access = DiskAccess { disk: self.0, is_write, len: len as u64 };
            process().with_simulated_network(|network| network.access_disk(access));
            OWES_DISK_TIME.fetch_or(!IS_IN_BACKGROUND.load(Relaxed), Relaxed);
            begin_call();
        }
    }
}

/// Takes the time that the call owes. The lock is about to be released.
pub(crate) fn end_call() {
    if !PROCESS.load(Relaxed).is_null() {
        process().engine().pay_for_finished_receives();
    }
}

/// Keeps a simulated rank from stopping for virtual time while it holds something that another rank may wait for in
/// real time, such as a lock on a file. It is made and dropped with the library's lock held.
pub struct ClockHold(());

impl ClockHold {
    /// There is none in a real run.
    #[inline]
    pub fn begin() -> Option<Self> {
        virtual_clock()?;
        CLOCK_HOLDS.fetch_add(1, Relaxed);
        Some(Self(()))
    }
}

impl Drop for ClockHold {
    fn drop(&mut self) {
        CLOCK_HOLDS.fetch_sub(1, Relaxed);
        begin_call();
    }
}

impl Process {
    /// Sends every call from now on past the virtual clock, if there is one.
    pub(crate) fn follow_virtual_clock(&'static self) {
        let Some(clock) = virtual_clock() else { return };
        PROCESS.store(ptr::from_ref(self).cast_mut(), Relaxed);
        clock.on_sleep(|clock| lock::locked(|| process().await_alarm(Alarm::At(clock.now()))));
        lock::disown();
    }

    /// Does something with the simulated network, if there is one.
    pub fn with_simulated_network<R>(&self, work: impl FnOnce(&mut dyn SimulatedNetwork) -> R) -> Option<R> {
        self.engine().transport().simulated_network().map(work)
    }

    /// Has the next message pay the overhead of a blocking send.
    #[cold]
    pub(crate) fn note_blocking_send(&self, mode: Mode) {
        let call = if mode == Mode::Synchronous { SendCall::Synchronous } else { SendCall::Blocking };
        self.with_simulated_network(|network| network.set_send_call(call));
    }

    /// In a simulation, waits until the sends of this call have paid their overheads.
    #[inline(always)]
    pub fn await_overheads(&self) {
        if self.is_simulated {
            begin_call();
        }
    }

    /// How many accesses to simulated disks have been started, and how many have ended.
    pub(crate) fn disk_accesses(&self) -> (u64, u64) {
        self.with_simulated_network(|network| network.disk_accesses()).unwrap_or_default()
    }

    /// Runs a worker's job at once, but does not wait for its disks. Gives how many accesses must end before it has.
    pub(crate) fn simulate_job(&self, job: impl FnOnce()) -> u64 {
        let (outer, (before, _)) = (IS_IN_BACKGROUND.swap(true, Relaxed), self.disk_accesses());
        job();
        IS_IN_BACKGROUND.store(outer, Relaxed);
        Some(self.disk_accesses().0).filter(|&after| after > before).unwrap_or(0)
    }

    fn with_alarm(&self, alarm: Alarm, wait: impl FnOnce()) {
        let outer = self
            .with_simulated_network(|network| network.set_alarm(alarm))
            .expect("the network is simulated");
        wait();
        self.with_simulated_network(|network| network.set_alarm(outer));
    }

    fn alarm_has_expired(&self) -> bool {
        self.with_simulated_network(|network| network.alarm_has_expired()) == Some(true)
    }

    /// Makes progress until no transfers are `missing`. The rank is not woken for fewer, unless it has services.
    fn await_transfers(&self, awaited: &dyn Fn() -> Vec<Awaited>, mut missing: impl FnMut() -> usize) {
        self.wait_for(awaited, || {
            let missing = missing();
            self.engine().set_wake_threshold((missing > 0 && !self.has_services()).then_some(missing));
            (missing == 0).then_some(())
        });
    }

    /// Makes progress until the alarm expires.
    pub(crate) fn await_alarm(&self, alarm: Alarm) {
        self.await_alarm_for(alarm, &Vec::new);
    }

    /// The same, for an alarm that expires only with other ranks' help.
    pub(crate) fn await_alarm_for(&self, alarm: Alarm, awaited: &dyn Fn() -> Vec<Awaited>) {
        self.with_alarm(alarm, || {
            self.await_transfers(awaited, || if self.alarm_has_expired() { 0 } else { usize::MAX })
        });
    }

    /// Waits for all of some operations, with one hand-off if that can be.
    pub fn await_all_virtually(&self, ops: Vec<OpId>) {
        let ops = RefCell::new(ops);
        self.await_transfers(&|| ops.borrow().iter().copied().map(Awaited::Op).collect(), || {
            let mut ops = ops.borrow_mut();
            // Each is paid for while the others are awaited.
            for op in ops.extract_if(.., |op| self.engine().is_done(*op)) {
                self.engine().pay_overhead(op);
            }
            // The caller finds out whether one of them is interrupted.
            if self.engine().has_interruptions() { 0 } else { ops.len() }
        });
    }

    /// Runs a collective that no rank can leave before all have come. It takes the time of its own plan, while a
    /// `data_plan` that wakes the ranks less often moves the values.
    pub(crate) fn simulate_collective(&self, schedule: &Schedule, data_plan: Plan) -> Result {
        if self.is_fault_tolerant() {
            // A death may cut it short at any step.
            return self.run(schedule);
        }
        self.engine().simulate_collective(schedule);
        let started =
            self.engine().start(&Schedule { plan: Rc::new(data_plan), ..schedule.clone() }, Patience::Once);
        self.await_alarm_for(Alarm::CollectiveEnd, &|| vec![Awaited::collective(schedule)]);
        match started {
            Started::Done(result) => result,
            Started::Pending(op) => self.complete(op).error.map_or(Ok(()), Err),
        }
    }

    /// Makes progress until `ready` holds, or for about so long.
    pub fn wait_at_most(&self, limit: Duration, mut ready: impl FnMut() -> bool) {
        if let Some(clock) = virtual_clock() {
            let alarm = Alarm::At(clock.now() + limit.as_secs_f64());
            return self.with_alarm(alarm, || self.wait_until(|| ready() || self.alarm_has_expired()));
        }
        let now = || self.engine().transport().now();
        let end = now() + limit;
        self.wait_until(|| ready() || now() > end);
    }

    /// Pays for a poll, and then tests.
    #[cold]
    #[inline(never)]
    pub(crate) fn poll_virtually<R>(&self, poll: Poll, ready: impl FnOnce() -> Option<R>) -> Option<R> {
        self.await_alarm(Alarm::After(poll));
        let value = ready();
        self.with_simulated_network(|network| network.note_poll(poll, value.is_some()));
        value
    }

    /// Fails in a simulation, which is for one job of a fixed size.
    pub(crate) fn require_real(&self) -> Result {
        ensure!(
            !self.is_simulated,
            UnsupportedOperation,
            "a simulated job has a fixed number of processes, so it cannot spawn, connect, accept or join"
        );
        Ok(())
    }
}
