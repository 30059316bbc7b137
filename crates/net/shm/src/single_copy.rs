//! Remote memory on one host: the kernel copies between address spaces. Containers often forbid that, so failure is ordinary.
//!
//! A get or a put ends within its call, and never needs the region's owner. An owner that happens to be in MPI puts
//! [a share](crate::shared_copy) of a get.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::Duration;
use std::{hint, thread};

use tutti_sys::memory::remote::{read, write};
use tutti_sys::{monotonic_time, random};
use tutti_transport::{GetRequest, GetStatus, Peer, Reader, RemoteKey, RemoteMemory};

use crate::SharedMemory;
use crate::connection::{Connection, Note};
use crate::segment::Inbox;

/// Nothing is written to a process whose last sign of life is more milliseconds old: it may have died, and its id be another's.
const MAX_AGE: u32 = 20;

/// How often a receiver looks whether its sender has written its last piece, before it supposes that the sender is not running.
const SPINS: u32 = 20_000;
const SLEEP: Duration = Duration::from_micros(100);

/// The addresses of a copy in its sender and in its receiver.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct HelpRequest {
    from: u64,
    into: u64,
    len: usize,
}

/// Leaves in this process's inbox what [`probe`] looks for.
pub fn leave_proof(inbox: &Inbox) {
    static PROOF: OnceLock<u64> = OnceLock::new();
    let proof = PROOF.get_or_init(random);
    inbox.proof.store(*proof, Relaxed);
    inbox.proof_address.store(std::ptr::from_ref(proof) as u64, Relaxed);
}

/// The process behind an inbox, if its memory can be read from here.
fn probe(inbox: &Inbox) -> Option<u32> {
    let (pid, address, mut found) = (inbox.pid.load(Relaxed), inbox.proof_address.load(Relaxed), 0u64);
    // SAFETY: `found` has room for the eight bytes.
    let readable = unsafe { read(pid, address, (&raw mut found).cast(), 8) };
    (readable && found == inbox.proof.load(Relaxed)).then_some(pid)
}

fn milliseconds() -> u32 {
    monotonic_time().as_millis() as u32
}

impl SharedMemory {
    /// Whether the kernel copies between this process and a peer. If so, the peer can most likely read here too.
    /// Nobody can tell before the peer has attached.
    pub fn can_copy_with(&mut self, peer: Peer) -> Option<bool> {
        self.probe_once(peer).map(|pid| pid.is_some())
    }

    fn probe_once(&mut self, peer: Peer) -> Option<Option<u32>> {
        if let known @ Some(_) = self.connections.get(peer).and_then(|connection| connection.pid) {
            return known;
        }
        let Some(inbox) = self.inbox_of(peer).filter(|_| self.single_copy && !self.is_dead(peer)) else {
            return Some(None);
        };
        let pid = (inbox.pid.load(Acquire) != 0).then(|| probe(inbox));
        self.connections.get_or_insert_with(peer, Connection::default).pid = pid;
        pid
    }

    /// A peer's process id, if that has lately been seen to be the peer's still.
    fn living_pid(&mut self, peer: Peer) -> Option<u32> {
        let (pid, now) = (self.probe_once(peer)??, milliseconds());
        if now.wrapping_sub(self.connections.get(peer)?.probed_at) > MAX_AGE {
            self.inbox_of(peer).and_then(probe).filter(|&found| found == pid)?;
            self.connections.get(peer)?.probed_at = now;
        }
        Some(pid)
    }

    /// The receiver's part of a shared copy.
    ///
    /// # Safety
    /// As for [`RemoteMemory::get`].
    unsafe fn read_with_help(
        &mut self,
        sender: Peer,
        pid: u32,
        from: u64,
        into: *mut u8,
        len: usize,
    ) -> bool {
        tutti_sys::cpu::declare_written(into, len);
        let (copy, mut spins) = (self.endpoint.shared_copy, 0..SPINS);
        let number = copy.begin(len);
        // A request that finds no room is dropped, since it would come too late.
        if let Some(end) = self.sender(sender) {
            end.send_note([milliseconds(); 7], || {
                Note::Help(number, HelpRequest { from, into: into as u64, len })
            });
        }
        // SAFETY: each piece lies within the buffer.
        let read = |piece: Range<usize>| unsafe {
            read(pid, from + piece.start as u64, into.add(piece.start), piece.len())
        };
        copy.finish(number, len, read, || {
            hint::spin_loop();
            spins.next().is_some() || {
                thread::sleep(SLEEP);
                self.inbox_of(sender).and_then(probe).is_some()
            }
        })
    }

    /// The sender's part.
    pub(crate) fn help(
        &mut self,
        receiver: Peer,
        asked_at: u32,
        number: u32,
        HelpRequest { from, into, len }: HelpRequest,
    ) {
        if let (Some(Some(pid)), Some(endpoint)) = (self.probe_once(receiver), self.endpoint_of(receiver))
            && milliseconds().wrapping_sub(asked_at) <= MAX_AGE
        {
            // SAFETY: while a piece is claimed, the receiver's get has not ended, so both buffers are still there.
            endpoint.shared_copy.help(number, len, |piece| unsafe {
                write(pid, into + piece.start as u64, (from as *const u8).add(piece.start), piece.len())
            });
        }
    }
}

impl RemoteMemory for SharedMemory {
    unsafe fn register(&mut self, _: Peer, bytes: *const u8, _: usize) -> Option<RemoteKey> {
        Some(RemoteKey([bytes as u64, 0]))
    }

    unsafe fn get(
        &mut self,
        from: Peer,
        GetRequest { key, into, len, wants_help, .. }: GetRequest,
    ) -> GetStatus {
        let is_shared = wants_help && self.policy.spins > 0;
        // SAFETY: passed on from the caller.
        let is_done = self.reader(from).is_some_and(|reader| unsafe {
            match reader {
                Reader::Kernel(pid) if is_shared => self.read_with_help(from, pid, key.0[0], into, len),
                _ => reader.read(key, into, len),
            }
        });
        if is_done { GetStatus::Done } else { GetStatus::Refused }
    }

    fn reader(&mut self, from: Peer) -> Option<Reader> {
        if from == Peer(self.me.rank) {
            Some(Reader::Own)
        } else if self.is_fault_tolerant {
            // A message may be read long after its sender has died.
            self.living_pid(from).map(Reader::Kernel)
        } else {
            self.probe_once(from)?.map(Reader::Kernel)
        }
    }

    fn expect_put(&mut self, into: *mut u8, len: usize) -> Option<RemoteKey> {
        tutti_sys::cpu::declare_written(into, len);
        Some(RemoteKey([into as u64, 0]))
    }

    unsafe fn put(&mut self, to: Peer, key: RemoteKey, from: *const u8, len: usize) -> bool {
        // SAFETY: passed on from the caller.
        self.living_pid(to).is_some_and(|pid| unsafe { write(pid, key.0[0], from, len) })
    }
}
