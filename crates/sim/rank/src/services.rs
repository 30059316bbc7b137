//! What the rank does for `tutti_sim.h`.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Release;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use memmap2::MmapRaw;
use tutti_sim_protocol::{SERVICES_SYMBOL, Services};
use tutti_sim_threads::{TIMEKEEPER, TIMEKEEPER_SYMBOL, Timekeeper};
use tutti_sys::dynamic::symbol;

use crate::clock;

/// The number of the shared allocation that holds the samples, and its size, which is `TUTTI_SAMPLE_BYTES`.
const SAMPLES: usize = 0;
const SAMPLE_BYTES: usize = 1 << 20;

static SERVICES: Services = Services { computed, compute, share, unshare, speed, own_speed, samples };

/// Makes the services known to the preloaded library, unless a script has kept that from the program.
pub fn publish() {
    // SAFETY: the symbol, if there is one, is such a pointer.
    let slot = symbol(SERVICES_SYMBOL).map(|slot| unsafe { slot.cast::<AtomicPtr<Services>>().as_ref() });
    slot.inspect(|slot| slot.store(ptr::from_ref(&SERVICES).cast_mut(), Release));
}

/// The preloaded library's, which sees what threads do. Without it, this library's own serves.
pub fn timekeeper() -> &'static Timekeeper {
    // SAFETY: the symbol, if there is one, is such a reference.
    symbol(TIMEKEEPER_SYMBOL).map_or(&TIMEKEEPER, |slot| unsafe { slot.cast().read() })
}

/// In seconds at the host's own speed, since a sample may be repeated when its profile has another.
extern "C" fn computed() -> f64 {
    /// The seconds at the last call, as they passed and at that speed.
    static LAST: Mutex<(f64, f64)> = Mutex::new((0.0, 0.0));
    let Some(clock) = clock() else { return 0.0 };
    let seconds = (clock.threads.computed)();
    let Some(profile) = &clock.speed_profile else { return seconds };
    let now = clock.read();
    let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
    let more = seconds - last.0;
    *last = (seconds, last.1 + more * profile.mean(now - more, now, 1.0));
    last.1
}

extern "C" fn compute(seconds: f64, flops: f64) {
    let Some(clock) = clock() else { return };
    let seconds = seconds + flops / clock.speed;
    if !(0.0..1e30).contains(&seconds) {
        let cause = format!("{flops} flops are declared, but they must be a number, 0 or more");
        tutti_bootstrap::abort(1, &cause);
    }
    (clock.threads.compute)(seconds);
}

/// Ranks that allocate and free in the same order put each allocation in the same place here.
fn allocations() -> MutexGuard<'static, Vec<Option<MmapRaw>>> {
    static ALLOCATIONS: Mutex<Vec<Option<MmapRaw>>> = Mutex::new(Vec::new());
    ALLOCATIONS.lock().unwrap_or_else(PoisonError::into_inner)
}

extern "C" fn share(len: usize) -> *mut c_void {
    let mut allocations = allocations();
    let number = allocations.iter().position(Option::is_none).unwrap_or_else(|| {
        allocations.push(None);
        allocations.len() - 1
    });
    allocations[number] = clock()
        .filter(|clock| clock.shares_allocations)
        .and_then(|clock| clock.memory.store().shared(SAMPLES + 1 + number, len.max(1)).ok());
    allocations[number].as_ref().map_or(ptr::null_mut(), |mapping| mapping.as_mut_ptr().cast())
}

extern "C" fn unshare(address: *mut c_void) -> bool {
    let is_it = |mapping: &mut MmapRaw| mapping.as_mut_ptr().cast() == address;
    allocations().iter_mut().any(|allocation| allocation.take_if(is_it).is_some())
}

extern "C" fn speed() -> f64 {
    clock().map_or(0.0, |clock| clock.speed)
}

extern "C" fn own_speed() -> f64 {
    clock().map_or(0.0, |clock| clock.own_speed)
}

/// Which rank samples first depends on real time, so a run without CPU time, which must be repeatable, pools nothing.
extern "C" fn samples() -> *mut c_void {
    static TABLE: OnceLock<Option<MmapRaw>> = OnceLock::new();
    let map =
        || clock().filter(|clock| clock.counts_cpu())?.memory.store().shared(SAMPLES, SAMPLE_BYTES).ok();
    TABLE.get_or_init(map).as_ref().map_or(ptr::null_mut(), |table| table.as_mut_ptr().cast())
}
