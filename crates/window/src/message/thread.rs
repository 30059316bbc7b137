//! The thread that runs the agent while the program computes.
//!
//! It never spins and never runs a user's code. While the program's own calls make progress it keeps away from
//! the lock and the doorbell, so that they are not slowed and senders do not pay to wake it.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::thread::{JoinHandle, park_timeout};
use std::time::Duration;

use tutti_error::{Result, error};
use tutti_objects::lock;
use tutti_transport::{Doorbell, Transport};

use super::Agent;

/// How long the program must have made no progress before the thread takes over. It is also the first sleep on
/// a bell, which a sender may just have missed as it was armed.
const NAP: Duration = Duration::from_millis(1);

const SLEEP: Duration = Duration::from_millis(100);

/// What the thread reads without the lock.
#[derive(Default)]
struct Flags {
    visited: AtomicBool,
    stop: AtomicBool,
}

#[derive(Default)]
pub struct Thread {
    /// How many windows need it.
    users: Cell<usize>,
    running: RefCell<Option<(JoinHandle<()>, Arc<Flags>)>>,
}

impl Thread {
    pub fn note_visit(&self) {
        self.running.borrow().as_ref().inspect(|(_, flags)| flags.visited.store(true, Relaxed));
    }
}

struct Lent(&'static Agent);

// SAFETY: the thread touches the agent only under the lock.
unsafe impl Send for Lent {}

impl Agent {
    pub(super) fn retain_thread(&'static self) -> Result {
        if self.thread.users.get() == 0 {
            let (flags, agent) = (Arc::<Flags>::default(), Lent(self));
            let its_flags = flags.clone();
            let thread = tutti_transport::thread::spawn("tutti-windows", move || run(&agent, &its_flags));
            let thread = thread
                .map_err(|cause| error!(Other, "cannot start the thread that serves windows: {cause}"))?;
            self.thread.running.replace(Some((thread, flags)));
        }
        self.thread.users.update(|users| users + 1);
        Ok(())
    }

    pub(super) fn release_thread(&self) {
        self.thread.users.update(|users| users - 1);
        if self.thread.users.get() == 0
            && let Some((thread, flags)) = self.thread.running.take()
        {
            flags.stop.store(true, SeqCst);
            thread.thread().unpark();
            self.process().inspect(|process| process.wake_threads());
            lock::unlocked(|| thread.join()).expect("a panic ends the process");
        }
    }
}

fn run(agent: &Lent, flags: &Flags) {
    let mut last_ticket = None;
    park_timeout(NAP);
    while !flags.stop.load(SeqCst) {
        if flags.visited.swap(false, Relaxed) {
            park_timeout(NAP);
            continue;
        }
        let idle = lock::locked(|| {
            let process = agent.0.process().filter(|_| !flags.stop.load(SeqCst))?;
            let work = || {
                let moved = process.engine().progress();
                agent.0.work() | moved
            };
            if work() {
                // A thread of the program's may be asleep, waiting for what has just been done for it.
                process.wake_threads();
                return None;
            }
            let bell = process.engine().transport().doorbell();
            let ticket = bell.arm();
            if work() {
                process.wake_threads();
            }
            Some((bell, ticket, process.engine().transport().before_sleep()))
        });
        if let Some((bell, ticket, longest)) = idle {
            let limit = if last_ticket.replace(ticket) == Some(ticket) { SLEEP } else { NAP };
            bell.sleep(ticket, limit.min(longest));
        }
    }
}
