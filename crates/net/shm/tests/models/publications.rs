//! A slot that its writer uses again and again. `loom` checks that no reader is still in it by then.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use loom::sync::Arc;
use loom::thread;

use crate::explore;
use crate::protocol::{Header, Receipts, Unreleased};
use crate::sync::{AtomicU64, UnsafeCell};

const SLOT: u32 = 5;

/// Whether something comes to hold within a few turns of the other threads.
fn soon(mut holds: impl FnMut() -> bool) -> bool {
    (0..3).any(|_| holds() || (thread::yield_now(), false).1)
}

#[test]
fn each_reader_gets_its_publications_whole() {
    static HAS_ALL_GONE: AtomicBool = AtomicBool::new(false);
    explore(2, || {
        let header = Header { stamp: AtomicU64::new(0), contents: UnsafeCell::new(0) };
        let shared = Arc::new((header, [Receipts::default(), Receipts::default()]));
        // The second publication is for only one of the readers.
        let is_for = |reader: usize, stamp: u64| reader == 0 || stamp != 2;
        let readers = [0, 1].map(|reader| {
            let shared = shared.clone();
            thread::spawn(move || {
                for stamp in
                    (1..=3).filter(|&it| is_for(reader, it)).take_while(|&it| soon(|| shared.0.has(it)))
                {
                    // SAFETY: `loom` reports a race before it happens.
                    assert_eq!(unsafe { shared.0.read() }, 10 * stamp);
                    // The first reader's engines take turns.
                    match (reader, stamp) {
                        (0, 2) => shared.1[reader].release_as_guest(SLOT),
                        _ => shared.1[reader].release(SLOT),
                    }
                }
            })
        });
        let mut unreleased = [Unreleased::default(), Unreleased::default()];
        for stamp in 1..=3 {
            if !soon(|| (0..2).all(|reader| unreleased[reader].update(&shared.1[reader]) == 0)) {
                break;
            }
            // SAFETY: as above.
            unsafe { shared.0.publish(stamp, 10 * stamp) };
            (0..2).filter(|&reader| is_for(reader, stamp)).for_each(|reader| unreleased[reader].add(SLOT));
            HAS_ALL_GONE.fetch_or(stamp == 3, Relaxed);
        }
        readers.into_iter().for_each(|reader| reader.join().unwrap());
    });
    assert!(HAS_ALL_GONE.load(Relaxed));
}
