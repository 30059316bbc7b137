//! The checker's memory must not grow with operations that are complete.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use fastrand::Rng;
use tutti_datatype::Predefined;
use tutti_journal::{Access, Outcome, Record, Sync};

use crate::job::{Job, WORLD, routine};

thread_local! {
    /// The bytes that this thread has allocated and not freed, and the most that they have been.
    static BYTES: Cell<[isize; 2]> = const { Cell::new([0; 2]) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(change: isize) {
    BYTES.with(|bytes| bytes.update(|[now, peak]| [now + change, peak.max(now + change)]));
}

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: passed on from the caller.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: passed on from the caller.
        unsafe { System.dealloc(block, layout) }
    }
}

/// The most bytes that the check needs for so many rounds of a message, a collective and a get in one long epoch.
fn peak(rounds: u64) -> isize {
    let mut job = Job::new(1);
    let [lock, get, send, receive, wait, barrier] =
        ["MPI_Win_lock_all", "MPI_Rget", "MPI_Isend", "MPI_Irecv", "MPI_Wait", "MPI_Barrier"]
            .map(|name| job.call(0, routine(name), 0));
    let [target, sent, received] =
        [0, 64, 128].map(|address| job.data(0, address, 1, &Predefined::Int.into()));
    job.write(0, Record::Sync(lock, WORLD, Sync::Lock { rank: None, is_exclusive: false }));
    for round in 0..rounds {
        let ops = [(Record::Receive as fn(_) -> _, receive, received), (Record::Send, send, sent)]
            .map(|(kind, at, data)| job.transfer(0, kind, at, [0, 0], data));
        ops.into_iter().for_each(|op| job.wait(0, wait, op));
        job.collective(0, barrier, Outcome::Done);
        let (op, result, (operation, origin, compare)) =
            (1 << 32 | round, Some(received), Default::default());
        let access = Access {
            op: Some(op),
            at: get,
            window: WORLD,
            rank: 0,
            operation,
            target,
            origin,
            compare,
            result,
        };
        job.write(0, Record::Access(access));
        job.wait(0, wait, op);
    }
    BYTES.set([0; 2]);
    let findings = job.check(&mut Rng::with_seed(0)).findings;
    assert!(findings.is_empty(), "{}", findings[0]);
    BYTES.get()[1]
}

#[test]
fn memory_does_not_grow_with_completed_operations() {
    // Both are past the number of complete accesses that are kept.
    let [few, many] = [20_000, 50_000].map(peak);
    assert!(many < few + 30_000, "{few} bytes have become {many}");
}
