//! The ring. `loom` checks that an entry is never touched by both ends at once. The area for long payloads is
//! published and freed by the same stores as the entries, and is checked by its contents.

use loom::thread;

use crate::explore;
use crate::ring::{Body, Consumer, Entry, INLINE, NOTE, Producer, Ring};
use crate::sync::{AtomicU32, AtomicU64, UnsafeCell};

fn receive(consumer: &mut Consumer, number: u8, len: usize) {
    while consumer.peek().is_none() {
        thread::yield_now();
    }
    // Between the two looks the producer has its chance to overwrite the frame.
    let frame = consumer.peek().expect("a frame stays until it is popped");
    assert_eq!((frame.header, frame.len), ([number.into(); 7], len));
    // SAFETY: the payload is lent until the frame is popped.
    assert!(unsafe { std::slice::from_raw_parts(frame.payload, len) }.iter().all(|&byte| byte == number));
    consumer.pop();
}

/// Lends both ends of a new ring. The body must have joined its threads when it returns.
fn with_ring(entries: u32, bytes: u32, body: impl FnOnce(Producer, Consumer)) {
    let entry = |_| Entry { stamp: AtomicU32::new(0), body: UnsafeCell::new(Body::default()) };
    let (credits, mut area) = (AtomicU64::new(0), vec![0; bytes as usize]);
    let all_entries: Vec<_> = (0..entries).map(entry).collect();
    let ring = Ring {
        credits: &credits,
        first_entry: all_entries.as_ptr(),
        entries,
        area: area.as_mut_ptr(),
        bytes,
    };
    // SAFETY: the memory is fresh, and outlives the body.
    unsafe { body(Producer::new(ring), Consumer::new(ring)) }
}

/// Passes frames of these lengths through a ring. The first `ahead` are there before the consumer starts.
fn pass(entries: u32, bytes: u32, ahead: usize, lens: &'static [usize]) {
    explore(3, move || {
        with_ring(entries, bytes, |mut producer, mut consumer| {
            let mut send = |(number, &len): (u8, &usize)| {
                // SAFETY: the ring lends room for `len` bytes.
                while !producer.push([number.into(); 7], len, |room| unsafe { room.write_bytes(number, len) })
                {
                    thread::yield_now();
                }
            };
            let mut frames = (1..).zip(lens);
            frames.by_ref().take(ahead).for_each(&mut send);
            let reader = thread::spawn(move || {
                (1..).zip(lens).for_each(|(number, &len)| receive(&mut consumer, number, len))
            });
            frames.for_each(send);
            reader.join().unwrap();
        })
    });
}

#[test]
fn entries_are_reused_only_when_credited() {
    pass(2, 256, 0, &[0, INLINE, 1, INLINE + 1]);
}

#[test]
fn credits_that_come_in_batches_are_enough() {
    pass(8, 256, 7, &[1; 10]);
}

#[test]
fn the_area_wraps_without_overwriting_a_payload() {
    pass(16, 512, 4, &[128, 128, 128, 64, 128, 65]);
}

#[test]
fn a_quarter_of_the_largest_ring_is_one_payload() {
    pass(4, 512 << 10, 3, &[128 << 10, 65_535, 65_536 + 5]);
}

#[test]
fn a_full_ring_can_be_closed() {
    explore(3, || {
        with_ring(2, 256, |mut producer, mut consumer| {
            assert!(producer.push([1; 7], 0, |_| ()) && !producer.push([2; 7], 0, |_| ()));
            let reader = thread::spawn(move || {
                receive(&mut consumer, 1, 0);
                while consumer.ready().is_none() {
                    thread::yield_now();
                }
                let last = consumer.peek().unwrap();
                // SAFETY: an entry has aligned room for a note.
                assert_eq!((last.len, unsafe { last.payload.cast::<[u32; 3]>().read() }), (NOTE, [7, 8, 9]));
            });
            producer.close([7, 8, 9]);
            reader.join().unwrap();
        })
    });
}

#[test]
fn a_small_ring_goes_on_after_its_note_once_it_is_drained() {
    explore(3, || {
        with_ring(2, 0, |mut producer, mut consumer| {
            assert!(producer.push([1; 7], 0, |_| ()) && !producer.has_free_entry());
            let reader = thread::spawn(move || {
                receive(&mut consumer, 1, 0);
                while consumer.peek().is_none() {
                    thread::yield_now();
                }
                assert!(consumer.pop());
                receive(&mut consumer, 2, 0);
            });
            producer.close(());
            while !producer.is_drained() {
                thread::yield_now();
            }
            assert!(producer.push([2; 7], 0, |_| ()));
            reader.join().unwrap();
        })
    });
}

#[test]
fn a_reserved_frame_comes_whole_and_before_later_ones() {
    explore(3, || {
        with_ring(4, 512, |mut producer, mut consumer| {
            let (room, frame) = producer.reserve([1; 7], 64).unwrap();
            let writer = thread::spawn(move || {
                // SAFETY: the room is this thread's, and the ring outlives it.
                unsafe { (room.write_bytes(1, 64), frame.publish()) };
            });
            let reader =
                thread::spawn(move || (receive(&mut consumer, 1, 64), receive(&mut consumer, 2, 0)).1);
            assert!(producer.push([2; 7], 0, |_| ()));
            [writer, reader].into_iter().for_each(|it| it.join().unwrap());
        })
    });
}

#[test]
fn pinned_frames_are_not_overwritten_whichever_is_read_first() {
    for order in [[0, 1], [1, 0]] {
        explore(3, move || {
            with_ring(16, 512, |mut producer, mut consumer| {
                let mut send = |number: u8| {
                    // SAFETY: the ring lends room for so many bytes.
                    let fill = |room: *mut u8| unsafe { room.write_bytes(number, 128) };
                    while !producer.push([number.into(); 7], 128, fill) {
                        thread::yield_now();
                    }
                };
                (0..4).for_each(&mut send);
                let reader = thread::spawn(move || {
                    let mut pinned = [(); 2].map(|()| {
                        let payload = consumer.peek().unwrap().payload;
                        (Some((payload, consumer.pin(payload).unwrap())), consumer.pop()).0
                    });
                    receive(&mut consumer, 2, 128);
                    for number in order {
                        let (payload, frame) = pinned[number].take().unwrap();
                        thread::yield_now();
                        // SAFETY: the payload is lent until the frame is unpinned.
                        assert_eq!(unsafe { std::slice::from_raw_parts(payload, 128) }, [number as u8; 128]);
                        consumer.unpin(frame);
                    }
                });
                // The last of these needs the credits of all three.
                (4..7).for_each(send);
                reader.join().unwrap();
            })
        });
    }
}
