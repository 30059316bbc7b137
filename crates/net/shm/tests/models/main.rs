//! The real protocols in shared memory over `loom`'s primitives, which try the schedules and reorderings of a few threads.

#[expect(dead_code, reason = "no sender dies")]
#[path = "../../src/cells.rs"]
mod cells;
#[expect(dead_code, reason = "the models have no descriptor to watch")]
#[path = "../../src/doorbell.rs"]
mod doorbell;
#[expect(dead_code, reason = "reclaiming a slot involves no second thread")]
#[path = "../../src/slots/protocol.rs"]
mod protocol;
#[expect(dead_code, reason = "the models sweep when they choose, and no job ends")]
#[path = "../../src/ready.rs"]
mod ready;
#[expect(dead_code, reason = "prefetching and accounting are no part of the protocol")]
#[path = "../../src/ring.rs"]
mod ring;
#[path = "../../src/shared_copy.rs"]
mod shared_copy;

mod copies;
mod frames;
mod marks;
mod pools;
mod publications;
mod sleeping;
mod sync;

/// Runs `body` under every schedule in which threads are interrupted at most this often.
fn explore(preemptions: usize, body: impl Fn() + Sync + Send + 'static) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(preemptions);
    model.check(body);
}
