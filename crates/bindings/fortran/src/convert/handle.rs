//! Handles, which Fortran holds as integers.

use std::cell::Cell;

use smallvec::{SmallVec, smallvec};

use super::{Argument, argument};
use crate::c::Handle;
use crate::reference::Ref;

pub fn handle<H: Handle>(handle: Ref<i32>) -> H {
    H::from_fortran(handle.get())
}

pub fn handle_in_out<H: Handle>(fortran: Ref<i32>) -> impl Argument<H> {
    changeable(fortran, handle(fortran))
}

pub fn handle_out<H: Handle>(fortran: Ref<i32>) -> impl Argument<H> {
    changeable(fortran, H::UNSET)
}

/// A handle that C may change. It is written back only then, for Fortran's may be a constant.
fn changeable<H: Handle>(fortran: Ref<i32>, before: H) -> impl Argument<H> {
    argument(
        before,
        |after| after,
        move |&after| {
            if after != before {
                fortran.set(after.to_fortran());
            }
        },
    )
}

pub fn handles<H: Handle, N: Copy + TryInto<usize>>(fortran: Ref<i32>, len: Ref<N>) -> impl Argument<H> {
    first_handles(fortran, len.get())
}

pub fn first_handles<H: Handle>(fortran: Ref<i32>, len: impl TryInto<usize>) -> impl Argument<H> {
    changeable_array(fortran.elements(len), H::from_fortran)
}

pub fn handles_out<H: Handle, N: Copy + TryInto<usize>>(fortran: Ref<i32>, room: Ref<N>) -> impl Argument<H> {
    changeable_array(fortran.elements(room.get()), |_| H::UNSET)
}

/// An array of handles, any of which C may change.
fn changeable_array<H: Handle>(fortran: &[Cell<i32>], convert: impl Fn(i32) -> H) -> impl Argument<H> {
    let len = fortran.len();
    // As they were before the call, then as C has them.
    let mut both: SmallVec<[H; 32]> = smallvec![H::UNSET; 2 * len];
    both.iter_mut().zip(fortran).for_each(|(before, handle)| *before = convert(handle.get()));
    both.copy_within(..len, len);
    argument(
        both,
        move |both| both[len..].as_mut_ptr(),
        move |both| {
            let (before, after) = both.split_at(len);
            for ((fortran, before), after) in fortran.iter().zip(before).zip(after) {
                if after != before {
                    fortran.set(after.to_fortran());
                }
            }
        },
    )
}
