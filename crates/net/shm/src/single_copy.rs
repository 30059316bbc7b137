//! Copies from and to another address space by the kernel. Containers often forbid them, so failure is ordinary.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{hint, thread};

use tutti_sys::memory::remote::{read, write};

use crate::segment::Inbox;
use tutti_sys::monotonic_time;
use tutti_sys::random;
use tutti_transport::Exposure;

/// Room that was lent more milliseconds ago is not written to: its owner may have died, and its process id be another's.
const LOAN: u32 = 20;

/// How often a receiver looks whether its sender has written its last piece, before it supposes that the sender is not running.
const SPINS: u32 = 20_000;
const NAP: Duration = Duration::from_micros(100);

/// Leaves in this process's inbox what [`probe`] looks for.
pub fn leave_proof(inbox: &Inbox) {
    static PROOF: OnceLock<u64> = OnceLock::new();
    let proof = PROOF.get_or_init(random);
    inbox.proof.store(*proof, Relaxed);
    inbox.proof_address.store(std::ptr::from_ref(proof) as u64, Relaxed);
}

/// The process behind an inbox, if its memory can be read from here.
pub fn probe(inbox: &Inbox) -> Option<u32> {
    let (pid, address, mut found) = (inbox.pid.load(Relaxed), inbox.proof_address.load(Relaxed), 0u64);
    // SAFETY: `found` has room for the eight bytes.
    let readable = unsafe { read(pid, address, (&raw mut found).cast(), 8) };
    (readable && found == inbox.proof.load(Relaxed)).then_some(pid)
}

fn milliseconds() -> u32 {
    monotonic_time().as_millis() as u32
}

/// Begins a copy that two processes [divide](crate::shared_copy).
pub fn lend(own: &Inbox, room: *mut u8, len: usize) -> Exposure {
    tutti_sys::cpu::declare_written(room, len);
    Exposure([room as u64, u64::from(milliseconds()) << 32 | u64::from(own.shared_copy.0.begin(len))])
}

/// The receiver's part of such a copy.
///
/// # Safety
/// The loan is the last that [`lend`] has given, for `len` writable bytes.
pub unsafe fn read_with_help(
    own: &Inbox,
    loan: Exposure,
    (pid, sender): (u32, &Inbox),
    remote: u64,
    len: usize,
) -> bool {
    let (Exposure([room, number]), mut spins) = (loan, 0..SPINS);
    // SAFETY: each piece lies within the room.
    let read = |piece: Range<usize>| unsafe {
        read(pid, remote + piece.start as u64, (room as *mut u8).add(piece.start), piece.len())
    };
    own.shared_copy.0.finish(number as u32, len, read, || {
        hint::spin_loop();
        spins.next().is_some() || {
            thread::sleep(NAP);
            probe(sender).is_some()
        }
    })
}

/// The sender's part.
///
/// # Safety
/// `len` bytes are readable, and the receiver has lent room for as many.
pub unsafe fn help(
    (pid, receiver): (u32, &Inbox),
    Exposure([room, word]): Exposure,
    bytes: *const u8,
    len: usize,
) {
    if milliseconds().wrapping_sub((word >> 32) as u32) > LOAN {
        return;
    }
    receiver.shared_copy.0.help(word as u32, len, |piece| {
        let local = bytes.wrapping_add(piece.start);
        // SAFETY: the piece lies within both buffers, and the receiver keeps its own until the piece is returned.
        unsafe { write(pid, room + piece.start as u64, local, piece.len()) }
    });
}
