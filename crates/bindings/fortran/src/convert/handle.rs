//! Handles, which Fortran holds as integers.

use std::cell::Cell;

use smallvec::{SmallVec, smallvec};

use crate::c::Handle;
use crate::reference::Ref;

pub fn handle<H: Handle>(handle: Ref<i32>) -> H {
    H::from_fortran(handle.get())
}

/// A handle that C may change. It is written back only then, for Fortran's may be a constant.
pub struct HandleInOut<H: Handle> {
    fortran: Ref<i32>,
    before: H,
    after: H,
}

pub fn handle_in_out<H: Handle>(fortran: Ref<i32>) -> HandleInOut<H> {
    let before = handle(fortran);
    HandleInOut { fortran, before, after: before }
}

pub fn handle_out<H: Handle>(fortran: Ref<i32>) -> HandleInOut<H> {
    HandleInOut { fortran, before: H::UNSET, after: H::UNSET }
}

impl<H: Handle> HandleInOut<H> {
    pub fn c(&mut self) -> *mut H {
        &mut self.after
    }
}

impl<H: Handle> Drop for HandleInOut<H> {
    fn drop(&mut self) {
        if self.after != self.before {
            self.fortran.set(self.after.to_fortran());
        }
    }
}

/// An array of handles, any of which C may change.
pub struct Handles<H: Handle> {
    fortran: &'static [Cell<i32>],
    /// As they were before the call, then as C has them.
    both: SmallVec<[H; 32]>,
}

pub fn handles<H: Handle, N: Copy + TryInto<usize>>(fortran: Ref<i32>, len: Ref<N>) -> Handles<H> {
    Handles::first(fortran, len.get())
}

pub fn handles_out<H: Handle, N: Copy + TryInto<usize>>(fortran: Ref<i32>, room: Ref<N>) -> Handles<H> {
    let fortran = fortran.elements(room.get());
    Handles { fortran, both: smallvec![H::UNSET; 2 * fortran.len()] }
}

impl<H: Handle> Handles<H> {
    pub fn first(fortran: Ref<i32>, len: impl TryInto<usize>) -> Self {
        let fortran = fortran.elements(len);
        let mut both = smallvec![H::UNSET; 2 * fortran.len()];
        for (index, handle) in fortran.iter().enumerate() {
            both[index] = H::from_fortran(handle.get());
        }
        both.copy_within(..fortran.len(), fortran.len());
        Self { fortran, both }
    }

    pub fn c(&mut self) -> *mut H {
        self.both[self.fortran.len()..].as_mut_ptr()
    }
}

impl<H: Handle> Drop for Handles<H> {
    fn drop(&mut self) {
        let (before, after) = self.both.split_at(self.fortran.len());
        for ((fortran, before), after) in self.fortran.iter().zip(before).zip(after) {
            if after != before {
                fortran.set(after.to_fortran());
            }
        }
    }
}
