//! A window's real words and signals over `loom`'s primitives, which reorder as a weakly ordered processor may.

#[expect(dead_code, reason = "the models lay their words out themselves")]
#[path = "../../src/control.rs"]
mod control;
#[expect(dead_code, reason = "nobody sleeps in the models")]
#[path = "../../src/signal.rs"]
mod signal;
#[expect(dead_code, reason = "a window's words only hold it")]
#[path = "../../../objects/src/shard/spin_lock.rs"]
mod spin_lock;

mod epochs;

mod sync {
    pub use loom::cell::UnsafeCell;
    pub use loom::sync::atomic::{AtomicBool, AtomicI32, AtomicU8, AtomicU32, AtomicU64, AtomicUsize, fence};
    pub use tutti_sys::sanitizers::{note_acquire, note_release};

    pub use crate::spin_lock::SpinLock;

    pub fn own_name() -> u64 {
        1
    }

    pub fn has_died(_holder: u64) -> bool {
        false
    }

    pub fn back_off(_failures: u32) {
        loom::hint::spin_loop();
    }
}
