//! A send queue and a receive buffer, joined by a pipe that moves any number of bytes at a time.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::slice;

use fastrand::Rng;

use super::record::{ALIGNMENT, MAX_PART};
use super::*;

struct Pipe {
    bytes: VecDeque<u8>,
    rng: Rng,
}

impl Pipe {
    fn some_of(&mut self, len: usize) -> io::Result<usize> {
        let most = 1 << self.rng.u32(3..22);
        Some(self.rng.usize(..most).min(len)).filter(|&len| len > 0).ok_or(io::ErrorKind::WouldBlock.into())
    }
}

impl Read for Pipe {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        assert!(!into.is_empty(), "an empty read would look like the end");
        let len = self.some_of(into.len().min(self.bytes.len()))?;
        self.bytes.read(&mut into[..len])
    }
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let len = self.some_of(bytes.len())?;
        self.bytes.write(&bytes[..len])
    }

    fn write_vectored(&mut self, parts: &[io::IoSlice]) -> io::Result<usize> {
        self.write(&parts.iter().map(|part| &**part).collect::<Vec<_>>().concat())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn frames_and_gets_arrive_whole_and_in_order_however_the_stream_is_cut() {
    let mut source = vec![0; MAX_PART + 5000];
    Rng::with_seed(0).fill(&mut source);
    let mut in_place = 0;
    for seed in 0..150 {
        let (mut rng, mut pipe) =
            (Rng::with_seed(seed), Pipe { bytes: VecDeque::new(), rng: Rng::with_seed(!seed) });
        let (mut queue, mut buffer) = (SendQueue::default(), ReceiveBuffer::default());
        let (mut frames, mut gets) = (VecDeque::new(), VecDeque::new());
        let mut number = 0;
        while number < 60 || frames.len() + gets.len() > 0 {
            let most = rng.choice([40, 40, 5000, MAX_FRAME]).unwrap();
            let mut bytes = &source[rng.usize(..99)..][..rng.usize(..=most)];
            number += 1;
            match rng.u32(..6) {
                _ if number > 60 => queue.flush(&mut pipe).unwrap(),
                0 if !bytes.is_empty() => {
                    bytes = if seed == 0 { &source } else { bytes };
                    let mut room = vec![0; bytes.len()];
                    // SAFETY: both buffers outlive the get.
                    unsafe {
                        buffer.expect_get(room.as_mut_ptr(), room.len(), number);
                        queue.push_span(Span { bytes: bytes.as_ptr(), len: bytes.len() });
                    }
                    gets.push_back((number, room, bytes));
                }
                1 | 2 => {
                    queue.push_frame([number; 7], &bytes);
                    frames.push_back((number, bytes));
                }
                _ => {
                    queue.write_frame(&mut pipe, [number; 7], &bytes).unwrap();
                    frames.push_back((number, bytes));
                }
            }
            while rng.u32(..5) > 0 {
                match buffer.next().unwrap() {
                    None if rng.u32(..9) == 0 => buffer.shrink(),
                    None => _ = buffer.fill(&mut pipe).unwrap(),
                    Some(Item::Frame(frame)) => {
                        let (number, bytes) = frames.pop_front().unwrap();
                        // SAFETY: the frame has not been consumed.
                        let payload = unsafe { slice::from_raw_parts(frame.payload, frame.len) };
                        assert!(frame.header == [number; 7] && payload == bytes, "seed {seed}");
                        assert!(frame.payload.addr().is_multiple_of(16));
                        buffer.consume();
                    }
                    Some(Item::Header(..)) if rng.bool() => buffer.buffer_frame(),
                    Some(Item::Header(header, len)) => {
                        let ((number, bytes), mut room) = (frames.pop_front().unwrap(), vec![0; len]);
                        assert!(header == [number; 7], "seed {seed}");
                        // SAFETY: the room outlives the get.
                        unsafe { buffer.receive_in_place(room.as_mut_ptr(), number) };
                        gets.push_front((number, room, bytes));
                        in_place += 1;
                    }
                    Some(Item::GetDone(token)) => {
                        let (number, room, bytes) = gets.pop_front().unwrap();
                        assert!(token == number && room == bytes, "seed {seed}");
                    }
                    Some(_) => panic!("nothing else was sent"),
                }
            }
        }
        assert!(queue.is_empty() && pipe.bytes.len() < ALIGNMENT, "only padding may be left");
    }
    assert!(in_place > 50, "{in_place}");
}

#[test]
fn nonsense_is_refused_and_never_written_past_a_get() {
    let mut refused = 0;
    for seed in 0..3000 {
        let mut pipe = Pipe { bytes: VecDeque::new(), rng: Rng::with_seed(seed) };
        for _ in 0..20 {
            let (rng, mut record) = (&mut pipe.rng, [0; RECORD]);
            rng.fill(&mut record[..28]);
            let len = rng.u32(..1 << 24) >> rng.choice([0, 8, 17, 17, 17, 24]).unwrap();
            record[28..].copy_from_slice(&(rng.u32(..5) << 24 | len).to_ne_bytes());
            pipe.bytes.extend(record);
        }
        let (mut buffer, mut room) = (ReceiveBuffer::default(), [0xA5; 200]);
        // SAFETY: the room outlives the buffer's use.
        unsafe { buffer.expect_get(room.as_mut_ptr(), 100, 0) };
        while !pipe.bytes.is_empty() || buffer.next().is_ok_and(|item| item.is_some()) {
            match buffer.next() {
                Ok(None) if pipe.bytes.is_empty() => break,
                Ok(None) => _ = buffer.fill(&mut pipe).unwrap(),
                Ok(Some(Item::Frame(_))) => buffer.consume(),
                Ok(Some(Item::Header(..))) => buffer.buffer_frame(),
                Ok(Some(_)) => {}
                Err(_) => break,
            }
        }
        refused += u32::from(buffer.next().is_err());
        assert_eq!(room[100..], [0xA5; 100]);
    }
    assert!(refused > 2000, "{refused}");
}
