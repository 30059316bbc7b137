//! The loops that apply an operation to arrays, all on the terms of [`Kernel::apply`](super::Kernel::apply).

use std::mem::MaybeUninit;

use multiversion::multiversion;

use super::arithmetic::{Combine, Number};

pub(super) type Loop = unsafe fn(left: *const u8, right: *const u8, into: *mut u8, count: usize);

/// The bytes that are combined at a time.
const BLOCK: usize = 128;

#[inline(always)]
pub(super) unsafe fn scalar<T, Op: Combine<T>>(
    left: *const u8,
    right: *const u8,
    into: *mut u8,
    count: usize,
) {
    let (left, right, into) = (left.cast::<T>(), right.cast::<T>(), into.cast::<T>());
    for at in 0..count {
        // SAFETY: each array has `count` elements, and both operands are read before the result is written.
        unsafe {
            into.add(at)
                .write_unaligned(Op::combine(left.add(at).read_unaligned(), right.add(at).read_unaligned()))
        }
    }
}

pub(super) unsafe fn vector<T: Number, Op: Combine<T>>(
    left: *const u8,
    right: *const u8,
    into: *mut u8,
    count: usize,
) {
    // SAFETY: the terms are the same.
    unsafe {
        if T::IN_VECTORS && count >= BLOCK / size_of::<T>() {
            blocks::<T, Op>(left, right, into, count);
        } else {
            scalar::<T, Op>(left, right, into, count);
        }
    }
}

/// The compiler's own vector loop would give up whenever `into` is one of the operands. A block's results
/// go to a local first, so that it needs no test for overlap; the local ends up in registers.
#[multiversion(targets("x86_64+avx2"))]
unsafe fn blocks<T: Number, Op: Combine<T>>(left: *const u8, right: *const u8, into: *mut u8, count: usize) {
    let lanes = BLOCK / size_of::<T>();
    let end = count / lanes * BLOCK;
    // SAFETY: the blocks and the rest make up `count` elements.
    unsafe {
        for block in 0..count / lanes {
            let at = block * BLOCK;
            let mut results = MaybeUninit::<[u8; BLOCK]>::uninit();
            scalar::<T, Op>(left.add(at), right.add(at), results.as_mut_ptr().cast(), lanes);
            into.add(at).copy_from_nonoverlapping(results.as_ptr().cast(), BLOCK);
        }
        scalar::<T, Op>(left.add(end), right.add(end), into.add(end), count % lanes);
    }
}

#[repr(C)]
struct Pair<V, I>(V, I);

/// Goes member by member, since the last pair's padding may not be the user's memory.
pub(super) unsafe fn pairs<V, I, Op: Combine<(V, I)>>(
    left: *const u8,
    right: *const u8,
    into: *mut u8,
    count: usize,
) {
    let members = |array: *const u8, at: usize| {
        let pair = array.cast_mut().wrapping_add(at * size_of::<Pair<V, I>>());
        (pair.cast::<V>(), pair.wrapping_add(std::mem::offset_of!(Pair<V, I>, 1)).cast::<I>())
    };
    for at in 0..count {
        // SAFETY: each array has `count` pairs, and both operands are read before the result is written.
        unsafe {
            let read = |(value, index): (*mut V, *mut I)| (value.read_unaligned(), index.read_unaligned());
            let result = Op::combine(read(members(left, at)), read(members(right, at)));
            let (value, index) = members(into, at);
            value.write_unaligned(result.0);
            index.write_unaligned(result.1);
        }
    }
}
