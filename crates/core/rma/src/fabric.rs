//! Reaching a target by the fabric's own reads, writes and atomics, which its progress need not wait for.
//!
//! A fabric's atomics are not atomic to the CPU's accumulates. So a window uses them only on request, and then for every
//! aligned element of 4 or 8 bytes, whoever accumulates it and by whatever operation.

use std::sync::atomic::Ordering::Relaxed;

use tutti_datatype::{Buffer, Operation, TypeMap};
use tutti_error::Result;
use tutti_objects::Comm;
use tutti_transport::{Access, Atomic, Placement, RemoteKey, Transport, Word};
use zerocopy::{FromBytes, IntoBytes};

use crate::apply::kernel_for;
use crate::control::SpinLock;
use crate::message::ErrorSlot;
use crate::single_copy::kernel_can_copy;
use crate::{Action, RmaTransfer, Synchronizer, Window, hints};

/// What each rank tells the others.
#[derive(FromBytes, IntoBytes)]
#[repr(C)]
struct Registration {
    key: [u64; 2],
    /// Of its memory.
    address: usize,
    is_registered: u32,
    allows_atomics: u32,
}

/// A window's registrations with the fabric.
pub(crate) struct FabricAccess {
    ranks: Vec<Registration>,
}

impl FabricAccess {
    fn key(&self, rank: u32, offset: isize) -> Option<RemoteKey> {
        let registration = &self.ranks[rank as usize];
        (registration.is_registered != 0).then(|| RemoteKey(registration.key).skip(offset as usize))
    }
}

/// Whether this process's fabric could reach the windows of a communicator's ranks.
pub(crate) fn reaches(comm: &Comm) -> bool {
    let mut engine = comm.process.engine();
    let router = engine.transport();
    let job = router.identify(comm.group.peer(comm.rank)).job;
    router.fabric_windows().is_some() && comm.group.peers().all(|peer| router.identify(peer).job == job)
}

impl Window {
    /// Collective, if [`reaches`] holds for all. A rank whose memory cannot be registered is reached by messages.
    pub(crate) fn register_with_fabric(&self) -> Result {
        let (own, wants_atomics) =
            (*self.own(), self.hints.borrow().hint(hints::FABRIC_ATOMICS) == Some(true));
        let mut engine = self.comm.process.engine();
        let fabric = engine.transport().fabric_windows().expect("it reaches the ranks");
        let support = fabric.support();
        let has_atomics = wants_atomics && support.has_atomics;
        let is_wanted = own.size > 0 && (has_atomics || support.shortest < usize::MAX);
        // SAFETY: the memory stays until the window is freed, which deregisters it.
        let register = || unsafe { fabric.register_window(own.base, own.size) };
        let key = (is_wanted && kernel_can_copy(own.base.addr())).then(register).flatten();
        drop(engine);
        let ranks = self.comm.allgather(Registration {
            key: key.map_or([0; 2], |key| key.0),
            address: own.base.addr(),
            is_registered: key.is_some().into(),
            allows_atomics: (has_atomics && (key.is_some() || own.size == 0)).into(),
        });
        let ranks = ranks.inspect_err(|_| self.deregister(key))?;
        self.targets.has_fabric_atomics.set(ranks.iter().all(|it| it.allows_atomics != 0));
        self.targets.shortest_by_fabric.store(support.shortest.max(1), Relaxed);
        self.fabric.get_or_init(|| FabricAccess { ranks });
        Ok(())
    }

    pub(crate) fn deregister_from_fabric(&self) {
        self.deregister(self.fabric.get().and_then(|fabric| fabric.key(self.comm.rank, 0)));
    }

    fn deregister(&self, key: Option<RemoteKey>) {
        if let (Some(key), Some(fabric)) = (key, self.comm.process.engine().transport().fabric_windows()) {
            fabric.deregister_window(key);
        }
    }

    /// Starts a put or get that has been checked, if the rules choose the fabric.
    pub(crate) fn try_fabric_copy(
        &self,
        rank: u32,
        slot: Option<&ErrorSlot>,
        transfer: &RmaTransfer,
        offset: isize,
        count: usize,
        map: &TypeMap,
    ) -> Option<()> {
        let fabric = self.fabric.get().filter(|_| map.is_contiguous(count))?;
        let (access, len) = match (transfer.action, &transfer.result) {
            (Action::Put, _) => (Access::Write(transfer.operand.contiguous()?), transfer.operand.len()),
            (Action::Get, Some(result)) => (Access::Read(result.contiguous()?), count * map.size()),
            _ => return None,
        };
        let (key, peer) = (fabric.key(rank, offset + map.true_lb())?, self.comm.group.peer(rank));
        let mut engine = self.comm.process.engine();
        // Short ones in numbers cost less as messages, which go in batches.
        let is_chosen = len >= self.targets.shortest_by_fabric.load(Relaxed)
            && engine.transport().path(peer).0 == Placement::Network
            && self.targets.messaging().admits_pieces(map, true, len);
        let fabric = is_chosen.then(|| engine.transport().fabric_windows_of(peer))??;
        // SAFETY: the range has been checked, and the program keeps its buffer until the access is complete.
        let completion = unsafe { fabric.access(peer, key, len, access) };
        drop(engine);
        self.by_messages().map(|it| it.with(None, |it| it.track_direct(rank, slot, completion)))
    }

    /// The type of a transfer's elements, if the fabric's atomics are to do it.
    pub(crate) fn atomic_element(&self, transfer: &RmaTransfer, map: &TypeMap) -> Option<TypeMap> {
        let is_atomic =
            self.targets.has_fabric_atomics.get() && !matches!(transfer.action, Action::Put | Action::Get);
        let element = TypeMap::from(is_atomic.then(|| map.uniform())??);
        (matches!(element.size(), 4 | 8) && element.is_contiguous(2)).then_some(element)
    }

    /// Does an accumulate that has been checked, one element after the other, and returns when it is complete.
    pub(crate) fn accumulate_by_fabric(
        &self,
        rank: u32,
        slot: Option<&ErrorSlot>,
        transfer: &RmaTransfer,
        (offset, len): (isize, usize),
        map: &TypeMap,
        element: &TypeMap,
    ) -> Result {
        let (fabric, size) = (self.fabric.get().expect("the window has atomics"), element.size());
        let places = map.runs(0, len).flat_map(|(start, len)| (start..start + len as isize).step_by(size));
        for (place, done) in places.map(|start| offset + start).zip((0..).step_by(size)) {
            let (action, operand) = match transfer.action {
                Action::CompareAndSwap => (transfer.action, transfer.operand.clone()),
                _ if done < transfer.operand.len() => (transfer.action, transfer.operand.slice(done, size)),
                _ => (Action::Accumulate(Operation::NoOp), Buffer::EMPTY),
            };
            let one = RmaTransfer {
                action,
                operand,
                result: transfer.result.as_ref().map(|it| it.slice(done, size)),
            };
            let is_aligned =
                fabric.ranks[rank as usize].address.wrapping_add_signed(place).is_multiple_of(size);
            match fabric.key(rank, place).filter(|_| is_aligned) {
                Some(key) => self.update_word(rank, key, one, element)?,
                None => self.issue_checked(rank, slot, &one, place, 1, element)?,
            }
        }
        Ok(())
    }

    /// An operation that fabrics may lack is computed here, and its result swapped in.
    fn update_word(&self, rank: u32, key: RemoteKey, mut one: RmaTransfer, element: &TypeMap) -> Result {
        let (size, result, mut operands) = (element.size(), one.result.take(), [Word::default(); 2]);
        for (word, start) in operands.iter_mut().zip((0..one.operand.len()).step_by(size)) {
            // SAFETY: the operand is whole elements, and a word holds one.
            unsafe { one.operand.try_pack(start, size, word.as_mut_ptr()) }?;
        }
        let ([new, expected], fetch) = (operands, |atomic| self.fetch(rank, key, size, atomic));
        let old = match one.action {
            Action::CompareAndSwap => fetch(Atomic::CompareAndSwap { new, expected }),
            Action::Accumulate(Operation::NoOp) => fetch(Atomic::Read),
            Action::Accumulate(Operation::Replace) => fetch(Atomic::Swap(new)),
            Action::Accumulate(Operation::Sum) if kernel_for(Operation::Sum, element)?.1.exact() => {
                fetch(Atomic::Add(new))
            }
            _ => {
                let mut expected = fetch(Atomic::Read);
                loop {
                    let mut new = u64::from_ne_bytes(expected);
                    // SAFETY: the word holds an element, and nothing else has its address.
                    let word = unsafe { Buffer::bytes((&raw mut new).cast(), size) };
                    one.apply(&word, element, &SpinLock::default())?;
                    let found = fetch(Atomic::CompareAndSwap { new: new.to_ne_bytes(), expected });
                    if found[..size] == expected[..size] {
                        break found;
                    }
                    expected = found;
                }
            }
        };
        // SAFETY: the result is one writable element.
        result.map_or(Ok(()), |result| unsafe { result.try_unpack(0, size, old.as_ptr()) })
    }

    fn fetch(&self, rank: u32, key: RemoteKey, len: usize, atomic: Atomic) -> Word {
        let (process, peer) = (self.comm.process, self.comm.group.peer(rank));
        let completion = process.wait(|| {
            let mut engine = process.engine();
            // SAFETY: the range has been checked, and an atomic has no buffer.
            Some(unsafe {
                engine.transport().fabric_windows_of(peer)?.access(peer, key, len, Access::Atomic(atomic))
            })
        });
        process.wait(|| completion.get())
    }
}
