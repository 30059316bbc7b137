//! The communication calls: from a rank and a displacement to checked memory, mapped or not.

use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use tutti_datatype::{Buffer, Operation, Predefined, TypeMap};
use tutti_error::{Result, ensure, error};
use tutti_objects::{Activity, Datatype};

use crate::apply::copy;
use crate::message::ErrorSlot;
use crate::targets::{Target, Targets};
use crate::{Action, ByMessages, Flavor, Synchronizer, Window};

/// The origin's side of a communication call.
pub struct RmaTransfer {
    /// What is done.
    pub action: Action,
    /// The data that goes to the target, which may be empty.
    pub operand: Buffer,
    /// Where the target's data comes back to.
    pub result: Option<Buffer>,
}

impl RmaTransfer {
    /// Has `issue` issue the transfer of `MPI_Compare_and_swap`.
    pub fn compare_and_swap<R>(
        new: &Buffer,
        compare: &Buffer,
        result: Buffer,
        map: &TypeMap,
        issue: impl FnOnce(&Self) -> Result<R>,
    ) -> Result<R> {
        ensure!(
            [Operation::Band, Operation::Land].iter().any(|operation| operation.kernel(map).is_ok()),
            Type,
            "datatype is {map:?}, but must be a predefined integer or logical type, or MPI_BYTE"
        );
        let mut both = [0u128; 2];
        // SAFETY: two integers fit, and so short an operand is copied before `issue` returns.
        let operand = unsafe {
            let operand = Buffer::bytes(both.as_mut_ptr().cast(), 2 * map.size());
            operand.try_copy_from(new)?;
            operand.slice(map.size(), map.size()).try_copy_from(compare)?;
            operand
        };
        issue(&Self { action: Action::CompareAndSwap, operand, result: Some(result) })
    }
}

/// The target's side of a communication call.
#[derive(Clone, Copy)]
pub struct Location<'a> {
    /// `None` is `MPI_PROC_NULL`.
    pub rank: Option<u32>,
    /// In the target's displacement unit.
    pub disp: i64,
    /// How many elements there are.
    pub count: usize,
    /// Their type.
    pub datatype: &'a Datatype,
}

impl Window {
    /// Issues any communication call.
    pub fn issue(&self, transfer: &RmaTransfer, at: Location) -> Result {
        self.issue_for(None, transfer, at)
    }

    fn issue_for(&self, slot: Option<&ErrorSlot>, transfer: &RmaTransfer, at: Location) -> Result {
        let (map, len) = (&at.datatype.map, at.datatype.packed_len(at.count)?);
        let Some(rank) = at.rank else { return Ok(()) };
        let Some((_, offset)) = self.targets.check(transfer, rank, at.disp, at.count, map, len)? else {
            return Ok(());
        };
        self.targets.check_range(rank, offset, at.count, map)?;
        self.targets.note_issued();
        match self.atomic_element(transfer, map) {
            Some(element) => self.accumulate_by_fabric(rank, slot, transfer, (offset, len), map, &element),
            None => self.issue_checked(rank, slot, transfer, offset, at.count, map),
        }
    }

    pub(crate) fn issue_checked(
        &self,
        rank: u32,
        slot: Option<&ErrorSlot>,
        transfer: &RmaTransfer,
        offset: isize,
        count: usize,
        map: &TypeMap,
    ) -> Result {
        let target = &self.targets[rank as usize];
        if target.is_mapped {
            // SAFETY: the range has been checked.
            return unsafe { target.apply(transfer, offset, count, map) };
        }
        if self.try_fabric_copy(rank, slot, transfer, offset, count, map).is_some() {
            return Ok(());
        }
        self.by_messages().expect("only messages reach it").issue(rank, slot, transfer, offset, count, map)
    }

    /// Issues a request-based call. The activity ends when the origin's buffers are free.
    pub fn issue_with_request(self: &Rc<Self>, transfer: &RmaTransfer, at: Location) -> Result<Activity> {
        let slot = self.messaging.is_some().then(ErrorSlot::default);
        self.issue_for(slot.as_ref(), transfer, at)?;
        let activity = at.rank.zip(slot).and_then(|(rank, slot)| self.outstanding(rank, slot));
        // The program may wait for the request, and never flush.
        self.targets.messaging.iter().for_each(|it| it.forget_short_copies());
        self.poll();
        Ok(activity.unwrap_or(Activity::Done(None)))
    }
}

impl ByMessages<'_> {
    /// Issues a transfer that has been checked, to a target that is not mapped.
    fn issue(
        self,
        rank: u32,
        slot: Option<&ErrorSlot>,
        transfer: &RmaTransfer,
        offset: isize,
        count: usize,
        map: &TypeMap,
    ) -> Result {
        let sent = self.with(Some(rank), |it| {
            (!it.try_single_copy(rank, transfer, offset, count, map))
                .then(|| it.send_transfer(rank, slot, transfer, offset, count, map))
        });
        match sent.transpose()? {
            // No flush will wait, and without progress the thread would compete with a loop of copies for the lock.
            None => self.access.progress(),
            Some(backlog) => backlog.into_iter().for_each(|mark| self.await_mark(rank, mark)),
        }
        Ok(())
    }
}

impl Targets {
    /// Fails unless elements at a byte offset lie in a rank's memory, as far as this process can know.
    pub(crate) fn check_range(&self, rank: u32, offset: isize, count: usize, map: &TypeMap) -> Result {
        let ((lowest, len), size) = (map.span(count)?, self[rank as usize].size);
        let start = offset as i128 + lowest as i128;
        let end = start + len as i128;
        if self.flavor == Flavor::Dynamic {
            let attached = rank != self.me || self.with_attached(|it| it.holds(offset, count, map));
            ensure!(
                attached,
                RmaRange,
                "rank {rank} has not attached the memory from {start:#x} to {end:#x}"
            );
        } else {
            ensure!(
                start >= 0 && end <= size as i128,
                RmaRange,
                "the target is bytes {start} to {end} of rank {rank}'s window, which has {size} bytes"
            );
        }
        Ok(())
    }
}

impl Target {
    /// # Safety
    /// It is mapped, and the elements lie in its part of the window.
    unsafe fn apply(&self, transfer: &RmaTransfer, offset: isize, count: usize, map: &TypeMap) -> Result {
        let control = self.control.expect("its words are mapped with its data");
        // SAFETY: passed on from the caller.
        let memory = unsafe { Buffer::locate(self.part.base.wrapping_offset(offset), count, map) }?;
        transfer.apply(&memory, map, &control.words().accumulating)
    }
}

impl Targets {
    /// Checks all but the range of a transfer to `len` bytes of elements. Gives their target and byte offset, unless they are none.
    #[inline(always)]
    fn check(
        &self,
        transfer: &RmaTransfer,
        rank: u32,
        disp: i64,
        count: usize,
        map: &TypeMap,
        len: usize,
    ) -> Result<Option<(&Target, isize)>> {
        let target = self.of(rank)?;
        ensure!(
            self.is_open(target),
            RmaSync,
            "no access epoch is open to rank {rank}; call MPI_Win_fence, MPI_Win_start or MPI_Win_lock first"
        );
        transfer.check(map, len)?;
        if len == 0 {
            return Ok(None);
        }
        let offset = (disp as isize).checked_mul(target.part.disp_unit as isize).ok_or_else(|| {
            error!(RmaRange, "target_disp is {disp}, which is beyond any address in rank {rank}'s unit")
        })?;
        if transfer.action != Action::Get && !map.is_contiguous(count) {
            let (_, span) = map.span(count)?;
            ensure!(
                len <= span,
                Type,
                "the target has {len} bytes of data within {span} bytes of memory, but its entries must not overlap"
            );
        }
        Ok(Some((target, offset)))
    }

    /// As [`Window::issue`], for a thread that holds no lock. Gives `None`, having done nothing, if the arguments are wrong, or the
    /// fabric may do it itself.
    pub fn issue_unlocked(
        &self,
        by_messages: Option<ByMessages>,
        transfer: &RmaTransfer,
        (rank, disp): (u32, i64),
        count: usize,
        map: &TypeMap,
    ) -> Option<Result> {
        let len = count.checked_mul(map.size())?;
        let (target, offset) = self.check(transfer, rank, disp, count, map, len).ok()??;
        let is_for_fabric = match transfer.action {
            Action::Put | Action::Get => !target.is_mapped && len >= self.shortest_by_fabric.load(Relaxed),
            Action::Accumulate(_) | Action::CompareAndSwap => self.has_fabric_atomics.get(),
        };
        self.check_range(rank, offset, count, map).ok().filter(|()| !is_for_fabric)?;
        self.note_issued();
        Some(match target.is_mapped {
            // SAFETY: the range has been checked.
            true => unsafe { target.apply(transfer, offset, count, map) },
            false => by_messages?.issue(rank, None, transfer, offset, count, map),
        })
    }
}

/// Fast paths for contiguous data and a mapped target. Each gives `None`, having done nothing, if that is not the
/// case or anything is wrong; [`Window::issue`] then does the work or names the fault.
impl Targets {
    #[inline(always)]
    fn mapped_address(&self, rank: u32, disp: i64, len: usize) -> Option<(&Target, *mut u8)> {
        let target = self.get(rank as usize)?;
        let offset = (disp as usize).checked_mul(target.part.disp_unit)?;
        (len <= target.part.size.checked_sub(offset)? && self.is_open(target)).then_some(())?;
        if len > 0 {
            self.note_issued();
        }
        Some((target, target.part.base.wrapping_add(offset)))
    }

    /// `MPI_Put`
    #[inline(always)]
    pub fn put_now(&self, origin: &Buffer, rank: u32, disp: i64) -> Option<()> {
        let (from, (_, to)) = (origin.contiguous()?, self.mapped_address(rank, disp, origin.len())?);
        // SAFETY: the buffer's maker vouches for one side, and the other lies in the window.
        unsafe { copy(from, to, origin.len()) };
        Some(())
    }

    /// `MPI_Get`
    #[inline(always)]
    pub fn get_now(&self, origin: &Buffer, rank: u32, disp: i64) -> Option<()> {
        let (to, (_, from)) = (origin.contiguous()?, self.mapped_address(rank, disp, origin.len())?);
        // SAFETY: as for `put_now`.
        unsafe { copy(from, to, origin.len()) };
        Some(())
    }

    /// `MPI_Fetch_and_op` or, with no result, `MPI_Accumulate` of one element. Each buffer is one element.
    #[inline(always)]
    pub fn accumulate_now(
        &self,
        (operation, element): (Operation, Predefined),
        operand: &Buffer,
        result: Option<&Buffer>,
        rank: u32,
        disp: i64,
    ) -> Option<()> {
        self.has_fabric_atomics.is(false).then_some(())?;
        let (from, len) = (operand.contiguous()?, operand.len());
        let kernel = operation.kernel_of(element)?;
        let old = match result {
            Some(result) => Some(result.contiguous().filter(|_| result.len() == len)?),
            None => None,
        };
        let (target, cell) = self.mapped_address(rank, disp, len)?;
        // SAFETY: each pointer is to one element, and the spin lock keeps other accumulates out.
        target.control.as_ref()?.words().accumulating.hold(
            #[inline(always)]
            || unsafe {
                if operation == Operation::Sum && kernel.exact() && len == size_of::<u64>() {
                    let (before, step) =
                        (cell.cast::<u64>().read_unaligned(), from.cast::<u64>().read_unaligned());
                    cell.cast::<u64>().write_unaligned(before.wrapping_add(step));
                    old.inspect(|old| old.cast::<u64>().write_unaligned(before));
                } else {
                    old.inspect(|&old| copy(cell, old, len));
                    if operation != Operation::NoOp {
                        kernel.apply(cell, from, cell, 1);
                    }
                }
            },
        );
        Some(())
    }
}
