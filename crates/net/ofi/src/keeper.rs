//! Looks after a station while the program is busy, and closes it when the process exits.
//!
//! Most providers do nothing unless they are called. Without a keeper, a rank that computes would accept no
//! connection, serve no read, resend no packet, and could not be told from a dead one.

use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{io, mem, process};

use parking_lot::Mutex;

use crate::pace::LONGEST_SLEEP;
use crate::station::Station;

/// How long to wait for a lock at the exit, which may have come from a signal handler while it was held.
const LOCK_PATIENCE: Duration = Duration::from_millis(500);

static KEEPERS: Mutex<Vec<Weak<Keeper>>> = Mutex::new(Vec::new());

/// This runs after all `atexit` handlers, which may still call MPI, and before libfabric's own destructor.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = close_all;

extern "C" fn close_all() {
    if let Some(keepers) = KEEPERS.try_lock_for(LOCK_PATIENCE) {
        keepers.iter().filter_map(Weak::upgrade).for_each(|keeper| keeper.close());
    }
}

pub struct Keeper {
    /// It is gone once it has been closed.
    pub station: Mutex<Option<Station>>,
    thread: Mutex<Option<JoinHandle<()>>>,
    process: u32,
}

impl Keeper {
    pub fn start(station: Station) -> io::Result<Arc<Self>> {
        let keeper = Arc::new(Self {
            station: Mutex::new(Some(station)),
            thread: Mutex::new(None),
            process: process::id(),
        });
        let shared = Arc::clone(&keeper);
        *keeper.thread.lock() = Some(tutti_sys::thread::spawn("tutti-ofi", move || shared.keep())?);
        KEEPERS.lock().push(Arc::downgrade(&keeper));
        Ok(keeper)
    }

    fn keep(&self) {
        loop {
            let pause = match self.station.try_lock().as_deref_mut() {
                Some(Some(station)) => station.stand_in(),
                Some(None) => return,
                None => LONGEST_SLEEP,
            };
            thread::park_timeout(pause);
        }
    }

    /// Says farewell and closes the endpoint, which also removes the shm provider's file.
    pub fn close(&self) {
        // A forked child has no part in its parent's endpoint.
        if process::id() != self.process {
            return;
        }
        let Some(mut station) =
            self.station.try_lock_for(LOCK_PATIENCE).and_then(|mut station| station.take())
        else {
            return;
        };
        station.say_farewell();
        // At the exit, another thread may be reading a frame that it has peeked at.
        station.slots.leak();
        mem::forget(mem::take(&mut station.links));
        drop(station);
        if let Some(thread) = self.thread.lock().take() {
            thread.thread().unpark();
            let _ = thread.join();
        }
    }
}
