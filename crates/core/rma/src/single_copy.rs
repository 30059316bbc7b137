//! Reaching a target on this host by the kernel's copies, which need nothing of it.
//!
//! The calls that open an epoch return only once the target has opened it, and a copy ends within its call. So a copy
//! needs no synchronization of its own, but for an accumulate's spin lock.

use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;
use tutti_datatype::{Buffer, Operation, TypeMap};
use tutti_engine::Scratch;
use tutti_transport::{Frames, GetRequest, GetStatus, Placement, RemoteKey, Transport};

use crate::control::SpinLock;
use crate::message::{Messaging, Messenger};
use crate::{Action, Flavor, RmaTransfer};

/// A transfer may have one piece for each so many bytes, which pay for a system call. Further pieces are *short*.
const WORTH_A_CALL: usize = 4096;

/// So many short pieces are copied between two flushes. More go as messages, which cost less each.
const SHORT_COPIES: u32 = 8;

/// The most bytes that are staged at a time, which an accumulate does under the spin lock.
const STAGED: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Put,
    Get,
}

/// Whether the memory that starts here is the host's.
pub(crate) fn kernel_can_copy(base: usize) -> bool {
    matches!(tutti_gpu::locate(base as *const u8), Ok(None))
}

impl Messaging {
    /// The rule in a passive epoch, whose target may be computing: whether few enough pieces are short.
    pub(crate) fn admits_pieces(&self, map: &TypeMap, is_contiguous: bool, len: usize) -> bool {
        let copies = self.short_copies.load(Relaxed);
        let (long, left) = (len / WORTH_A_CALL, SHORT_COPIES - copies);
        let pieces = if is_contiguous { 1 } else { map.runs(0, len).take(long + left as usize + 1).count() };
        let short = pieces.saturating_sub(long) as u32;
        self.short_copies.store(copies + short.min(left), Relaxed);
        short <= left
    }
}

impl Messenger<'_, '_> {
    /// Does a transfer that has been checked, if the rules choose the kernel and the kernel agrees. Else the whole
    /// of it can still go as a message.
    pub(crate) fn try_single_copy(
        &mut self,
        rank: u32,
        transfer: &RmaTransfer,
        offset: isize,
        count: usize,
        map: &TypeMap,
    ) -> bool {
        let target = &self.targets[rank as usize];
        let Some(control) = target.control else { return false };
        let (direction, origin) = match (transfer.action, &transfer.result) {
            (Action::Get, Some(result)) => (Direction::Get, result),
            _ => (Direction::Put, &transfer.operand),
        };
        let is_plain = matches!(transfer.action, Action::Put | Action::Get);
        let len = if transfer.action == Action::Put { origin.len() } else { count * map.size() };
        let is_contiguous = map.is_contiguous(count);
        let is_chosen = if target.access.get().is_passive() {
            // Accumulates must keep their order, also behind those that have gone as messages.
            (is_plain || is_contiguous && len <= STAGED && !self.has_commands_for(rank))
                && self.targets.messaging().admits_pieces(map, is_contiguous, len)
        } else {
            is_plain
                && is_contiguous
                && origin.contiguous().is_some()
                && self.is_faster_than_frames(rank, len)
        };
        let address = (target.address as usize).wrapping_add_signed(offset);
        let is_attached =
            |(lowest, span)| control.words().attached.holds(address.wrapping_add_signed(lowest), span);
        if !is_chosen || self.targets.flavor == Flavor::Dynamic && !map.span(count).is_ok_and(is_attached) {
            return false;
        }
        if is_contiguous {
            let address = address.wrapping_add_signed(map.true_lb());
            if is_plain {
                return self.copy_piece(direction, rank, address, &origin.slice(0, len));
            }
            let lock = &control.words().accumulating;
            return lock.hold(|| self.accumulate_at(rank, address, transfer, map, len));
        }
        let mut done = 0;
        map.runs(0, len).all(|(start, len)| {
            let piece = origin.slice(done, len);
            done += len;
            self.copy_piece(direction, rank, address.wrapping_add_signed(start), &piece)
        })
    }

    /// The rule in an active epoch, whose target will come to take a message: that of messages themselves.
    fn is_faster_than_frames(&mut self, rank: u32, len: usize) -> bool {
        let peer = self.targets.peer(rank);
        self.engines.with_any(|engine| {
            len > engine.transport().path(peer).1.eager
                && engine.prefers_get(peer, len, tutti_engine::Flow::Even)
        })
    }

    /// Gets contiguous elements, combines them here, and puts back those that may have changed.
    fn accumulate_at(
        &mut self,
        rank: u32,
        address: usize,
        transfer: &RmaTransfer,
        map: &TypeMap,
        len: usize,
    ) -> bool {
        let Ok(staged) = Scratch::bytes(len) else { return false };
        let cells = &staged.buffer;
        if !self.copy_piece(Direction::Get, rank, address, cells) {
            return false;
        }
        // SAFETY: the staged bytes have just been written, and nothing else has their address.
        let bytes = || unsafe { std::slice::from_raw_parts(staged.base, len) };
        let before =
            (transfer.action == Action::CompareAndSwap).then(|| SmallVec::<[u8; 16]>::from_slice(bytes()));
        let is_applied = transfer.apply(cells, map, &SpinLock::default()).is_ok();
        let is_unchanged = transfer.action == Action::Accumulate(Operation::NoOp)
            || before.is_some_and(|before| *before == *bytes());
        let changed = cells.slice(0, len.min(transfer.operand.len()));
        is_applied && (is_unchanged || self.copy_piece(Direction::Put, rank, address, &changed))
    }

    /// Copies between contiguous bytes of a target and a buffer, which is staged if it has gaps or is on a GPU.
    fn copy_piece(&mut self, direction: Direction, rank: u32, address: usize, here: &Buffer) -> bool {
        let Some(bytes) = here.contiguous() else {
            let Ok(staged) = Scratch::bytes(here.len().min(STAGED)) else { return false };
            return (0..here.len()).step_by(STAGED).all(|start| {
                let len = STAGED.min(here.len() - start);
                let (part, staged) = (here.slice(start, len), staged.buffer.slice(0, len));
                let mut copy = || self.copy_piece(direction, rank, address + start, &staged);
                // SAFETY: the staged bytes are this function's alone, and the buffer of a get is writable.
                unsafe {
                    if direction == Direction::Put {
                        return staged.try_copy_from(&part).is_ok() && copy();
                    }
                    copy() && part.try_copy_from(&staged).is_ok()
                }
            });
        };
        let (peer, key, len) = (self.targets.peer(rank), RemoteKey([address as u64, 0]), here.len());
        self.engines.with_any(|engine| {
            let transport = engine.transport();
            // Only on one host is an address a key.
            if transport.path(peer).0 == Placement::Network {
                return false;
            }
            let request = GetRequest { key, into: bytes, len, token: 0, wants_help: false };
            // SAFETY: the buffer's maker vouches for one side, and the other lies in the window, in an open epoch.
            transport.remote_memory(peer).is_some_and(|memory| unsafe {
                match direction {
                    Direction::Put => memory.put(peer, key, bytes, len),
                    Direction::Get => memory.get(peer, request) == GetStatus::Done,
                }
            })
        })
    }
}
