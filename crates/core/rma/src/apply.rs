//! Doing a transfer to memory that is mapped here.

use std::mem::MaybeUninit;
use std::ptr;

use tutti_datatype::{Buffer, Kernel, Operation, Predefined, TypeMap};
use tutti_error::{Result, ensure, error};

use crate::Transfer;
use crate::control::Latch;

/// The bytes that are accumulated under one hold of the latch. They fit the first-level cache.
const PIECE: usize = 8192;

/// What is done to a target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    /// The operand is copied to it.
    Put,
    /// It is copied to the result.
    Get,
    /// It is copied to the result, if any, and combined with the operand, each element atomically.
    Accumulate(Operation),
    /// The operand is two elements: the new value, and the one to compare with.
    CompareAndSwap,
}

/// The predefined type that a target consists of, and an operation's kernel for it.
pub(crate) fn kernel_for(operation: Operation, map: &TypeMap) -> Result<(TypeMap, Kernel)> {
    let element = map.uniform().ok_or_else(|| {
        error!(
            Type,
            "target_datatype mixes predefined types, but must be built from only one to be accumulated"
        )
    })?;
    // MPICH and Open MPI accumulate bytes as numbers, though the standard has only bitwise operations for them.
    let number = if element == Predefined::Byte { Predefined::UnsignedChar } else { element };
    operation.kernel(&number.into()).map(|kernel| (element.into(), kernel))
}

impl Transfer {
    /// Checks what does not depend on where the target is. It has `len` bytes of this type.
    pub(crate) fn check(&self, map: &TypeMap, len: usize) -> Result {
        let (operand, room) = (self.operand.len(), self.result.as_ref().map_or(len, Buffer::len));
        ensure!(
            operand <= len || self.verb == Verb::CompareAndSwap,
            Truncate,
            "the origin has {operand} bytes, but the target buffer holds only {len}"
        );
        ensure!(
            len <= room,
            Truncate,
            "the target has {len} bytes, but the buffer for them holds only {room}"
        );
        if let (Verb::Accumulate(operation), 1..) = (self.verb, len) {
            let (element, _) = kernel_for(operation, map)?;
            ensure!(
                operand.is_multiple_of(element.size()),
                Type,
                "the origin has {operand} bytes, but must have whole elements of {element:?} like the target"
            );
        }
        Ok(())
    }

    /// Does a transfer that has been checked. `latch` is the target rank's.
    pub(crate) fn apply(&self, target: &Buffer, map: &TypeMap, latch: &Latch) -> Result {
        let result = self.result.as_ref().unwrap_or(const { &Buffer::EMPTY });
        // SAFETY: the makers of the buffers vouch for them, and the standard forbids them to overlap.
        unsafe {
            match self.verb {
                Verb::Put => target.copy_from(&self.operand),
                Verb::Get => result.copy_from(target),
                Verb::CompareAndSwap => latch.hold(|| compare_and_swap(target, &self.operand, result)),
                Verb::Accumulate(operation) => {
                    let (element, kernel) = kernel_for(operation, map)?;
                    let count = (PIECE / element.extent() as usize).min(target.len() / element.size());
                    let (mut ours, mut theirs) = (Scratch::uninit(), Scratch::uninit());
                    let room = |it: &mut Scratch| Room::new(it, count, &element);
                    let (ours, theirs, step) = (room(&mut ours), room(&mut theirs), count * element.size());
                    for offset in (0..target.len()).step_by(step) {
                        let [target, operand, result] = [target, &self.operand, result].map(|whole| {
                            let offset = offset.min(whole.len());
                            whole.slice(offset, step.min(whole.len() - offset))
                        });
                        latch.hold(|| {
                            result.copy_from(&target);
                            if operation == Operation::Replace {
                                target.copy_from(&operand);
                            } else if !operand.is_empty() {
                                let (into, right) = (ours.lay_out(&target), theirs.lay_out(&operand));
                                kernel.apply(into, right, into, operand.len() / element.size());
                                if into == ours.base {
                                    target.slice(0, operand.len()).copy_from(&ours.elements);
                                }
                            }
                        });
                    }
                }
            }
        }
        Ok(())
    }
}

type Scratch = MaybeUninit<[u128; PIECE / size_of::<u128>()]>;

/// Scratch space for elements as a kernel wants them: in a row, pairs with their padding.
struct Room {
    base: *mut u8,
    elements: Buffer,
    padded: bool,
}

impl Room {
    /// # Safety
    /// The elements fit the scratch space, which outlives the result.
    unsafe fn new(scratch: &mut Scratch, count: usize, element: &TypeMap) -> Self {
        let (base, padded) = (scratch.as_mut_ptr().cast(), !element.is_contiguous(2));
        // SAFETY: passed on from the caller.
        Self { base, elements: unsafe { Buffer::new(base, count, element) }, padded }
    }

    /// Where a kernel finds the data: in place if it can, and else copied here.
    fn lay_out(&self, data: &Buffer) -> *mut u8 {
        data.contiguous().filter(|_| !self.padded).unwrap_or_else(|| {
            // SAFETY: the scratch space is this value's alone.
            unsafe { self.elements.copy_from(data) };
            self.base
        })
    }
}

/// # Safety
/// The target and the result are one writable integer each, and the operand is two.
unsafe fn compare_and_swap(target: &Buffer, operand: &Buffer, result: &Buffer) {
    let (len, mut old, mut expected) = (target.len(), 0u128, 0u128);
    // SAFETY: no integer is wider than these two.
    unsafe {
        target.pack(0, len, (&raw mut old).cast());
        operand.pack(len, len, (&raw mut expected).cast());
        if old == expected {
            target.copy_from(operand);
        }
        result.unpack(0, len, (&raw const old).cast());
    }
}

/// A copy that needs no call for one word.
///
/// # Safety
/// As for [`ptr::copy`].
#[inline(always)]
pub(crate) unsafe fn copy(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: passed on from the caller.
    unsafe {
        match len {
            8 => to.cast::<u64>().write_unaligned(from.cast::<u64>().read_unaligned()),
            4 => to.cast::<u32>().write_unaligned(from.cast::<u32>().read_unaligned()),
            _ => copy_any(from, to, len),
        }
    }
}

/// Out of line, or the compiler folds the cases of [`copy`] back into this.
#[inline(never)]
unsafe fn copy_any(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: passed on from the caller.
    unsafe { ptr::copy(from, to, len) }
}
