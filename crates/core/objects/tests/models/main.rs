//! A shard's real lock, and the real marks of partitions, over `loom`'s primitives, which reorder as a weakly ordered processor may. `loom` reports two
//! accesses to a value that nothing orders.

#[path = "../../src/comm/partitioned/chunks.rs"]
mod chunks;
#[path = "../../src/comm/partitioned/readiness.rs"]
mod readiness;
#[expect(dead_code, reason = "the models of windows use the rest")]
#[path = "../../src/shard/spin_lock.rs"]
mod spin_lock;

mod partitions;

mod sync {
    pub use loom::cell::UnsafeCell;
    pub use loom::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
    pub use tutti_sys::sanitizers::{note_acquire, note_release};

    pub fn own_name() -> u64 {
        1
    }

    pub fn has_died(_holder: u64) -> bool {
        false
    }

    pub fn back_off(_failures: u32) {
        loom::thread::yield_now();
    }
}

use loom::sync::Arc;
use loom::thread;
use spin_lock::SpinLock;

/// Two threads that both wait for a third would yield to each other for ever in a model, so only one of three waits.
fn count_with_others(others: &'static [fn(&SpinLock<u32>) -> bool]) {
    loom::model(move || {
        let count = Arc::new(SpinLock::new(0));
        let spawn = |&add: &fn(&SpinLock<u32>) -> bool| {
            let count = count.clone();
            thread::spawn(move || add(&count))
        };
        let threads: Vec<_> = others.iter().map(spawn).collect();
        add(&count);
        let added: u32 = threads.into_iter().map(|thread| u32::from(thread.join().unwrap())).sum();
        assert_eq!(count.with(|count| *count), 1 + added);
    });
}

fn add(count: &SpinLock<u32>) -> bool {
    count.with(|count| *count += 1);
    true
}

fn try_to_add(count: &SpinLock<u32>) -> bool {
    count.try_with(|count| *count += 1).is_some()
}

#[test]
fn threads_that_share_a_shard_take_turns() {
    count_with_others(&[add]);
}

#[test]
fn threads_that_help_take_turns_or_leave_it() {
    count_with_others(&[try_to_add, try_to_add]);
}
