//! A copy that a receiver and its sender divide. `loom` checks that no piece is touched by both at once.

use std::ops::Range;

use loom::sync::Arc;
use loom::thread;

use crate::explore;
use crate::shared_copy::SharedCopy;
use crate::sync::UnsafeCell;

const PIECE: usize = 256 << 10;
const LEN: usize = 3 * PIECE - 1;

#[derive(Default)]
struct Inbox {
    shared_copy: SharedCopy,
    room: [UnsafeCell<u8>; 3],
}

impl Inbox {
    fn fill(&self, bytes: Range<usize>, value: u8) {
        for piece in &self.room[bytes.start / PIECE..bytes.end.div_ceil(PIECE)] {
            // SAFETY: `loom` reports a race before it happens.
            piece.with_mut(|byte| unsafe { *byte = value });
        }
    }

    /// Receives a message of this value, and tells what the room then holds.
    fn receive(&self, number: u32, value: u8, can_read: bool) -> Option<[u8; 3]> {
        let read = |bytes| can_read.then(|| self.fill(bytes, value)).is_some();
        let has_come = self.shared_copy.finish(number, LEN, read, || (thread::yield_now(), true).1);
        // SAFETY: as above.
        let held = self.room.each_ref().map(|piece| piece.with(|byte| unsafe { *byte }));
        has_come.then_some(held)
    }
}

/// The sender of the first of two messages helps, however late. Gives what each receive got.
fn two_messages(can_read: bool, can_write: bool) -> [Option<[u8; 3]>; 2] {
    let inbox = Arc::new(Inbox::default());
    let (first, its) = (inbox.shared_copy.begin(LEN), inbox.clone());
    let sender = thread::spawn(move || {
        its.shared_copy.help(first, LEN, |bytes| (its.fill(bytes, can_write.into()), can_write).1);
    });
    let received = [inbox.receive(first, 1, can_read), inbox.receive(inbox.shared_copy.begin(LEN), 2, true)];
    sender.join().unwrap();
    received
}

#[test]
fn every_piece_comes_and_a_late_sender_leaves_the_next_message_alone() {
    explore(3, || assert_eq!(two_messages(true, true), [Some([1; 3]), Some([2; 3])]));
}

#[test]
fn the_receiver_reads_what_its_sender_may_not_write() {
    explore(3, || assert_eq!(two_messages(true, false), [Some([1; 3]), Some([2; 3])]));
}

#[test]
fn a_receiver_that_may_not_read_succeeds_only_if_its_sender_wrote_all() {
    explore(3, || assert!(matches!(two_messages(false, true), [None | Some([1, 1, 1]), Some([2, 2, 2])])));
}
