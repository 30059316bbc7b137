//! Choice buffers.

use std::ffi::c_void;
use std::ptr;

use super::pending::{Owner, REQUEST_NULL, hold};
use super::scratch::Scratch;
use super::unless;
use crate::reference::Ref;
use crate::section::{Array, Section};
use crate::sentinels;

/// A buffer as either binding passes it.
pub trait Choice: Copy {
    fn first(self) -> *mut u8;
}

impl Choice for Ref<u8> {
    fn first(self) -> *mut u8 {
        self.cast()
    }
}

impl Choice for &Array {
    fn first(self) -> *mut u8 {
        self.first
    }
}

pub fn address(buffer: impl Choice) -> *mut c_void {
    let sentinels = [
        (sentinels::bottom(), abi::MPI_BOTTOM),
        (sentinels::in_place(), abi::MPI_IN_PLACE),
        (sentinels::buffer_automatic(), abi::MPI_BUFFER_AUTOMATIC),
    ];
    unless(buffer.first().cast(), sentinels)
}

/// How long a call uses its buffers.
#[derive(Clone, Copy)]
pub enum Until {
    Return,
    Request(Ref<i32>),
    /// A window and a target.
    Epoch(Ref<i32>, Ref<i32>),
    /// A request, a window and a target: the first to end.
    RequestOrEpoch(Ref<i32>, Ref<i32>, Ref<i32>),
    /// A file's split collective.
    Access(Ref<i32>),
}

/// A buffer of `mpi_f08`. If it has gaps, C gets a copy.
pub struct Buffer {
    first: *mut c_void,
    copy: Option<Box<(Scratch, Until)>>,
}

pub fn buffer(buffer: &Array, is_written: bool, until: Until) -> Buffer {
    match &buffer.section {
        None => Buffer { first: address(buffer), copy: None },
        Some(section) => copied(section, is_written, until),
    }
}

#[cold]
fn copied(section: &Section, is_written: bool, until: Until) -> Buffer {
    // It stays null if the call fails.
    if let Until::Request(request) | Until::RequestOrEpoch(request, ..) = until {
        request.set(REQUEST_NULL);
    }
    let scratch = Scratch::new(section.clone(), is_written);
    Buffer { first: scratch.first().cast(), copy: Some(Box::new((scratch, until))) }
}

#[cold]
#[expect(clippy::boxed_local, reason = "unpacking it is not for every caller to inline")]
fn hand_over(copy: Box<(Scratch, Until)>) {
    let (mut scratch, until) = *copy;
    match until {
        Until::Return => scratch.write_back(),
        Until::Request(request) | Until::RequestOrEpoch(request, ..) if request.get() == REQUEST_NULL => {}
        Until::Request(request) => hold(&[Owner::Request(request.get())], scratch),
        Until::Epoch(win, target) => hold(&[Owner::Epoch(win.get(), target.get())], scratch),
        Until::RequestOrEpoch(request, win, target) => {
            hold(&[Owner::Request(request.get()), Owner::Epoch(win.get(), target.get())], scratch)
        }
        Until::Access(file) => hold(&[Owner::Access(file.get())], scratch),
    }
}

impl Buffer {
    pub fn c(&mut self) -> *mut c_void {
        self.first
    }
}

impl Drop for Buffer {
    /// A request is a later argument than its buffers, so it has been written back by now.
    fn drop(&mut self) {
        if let Some(copy) = self.copy.take() {
            hand_over(copy);
        }
    }
}

/// The address of a buffer that was attached, which only `mpi_f08` is told.
pub struct Detached {
    fortran: Option<Ref<usize>>,
    address: usize,
}

impl From<Ref<usize>> for Detached {
    fn from(c_ptr: Ref<usize>) -> Self {
        Self { fortran: Some(c_ptr), address: 0 }
    }
}

impl From<Ref<u8>> for Detached {
    fn from(_: Ref<u8>) -> Self {
        Self { fortran: None, address: 0 }
    }
}

pub fn detached(fortran: impl Into<Detached>) -> Detached {
    fortran.into()
}

impl Detached {
    pub fn c(&mut self) -> *mut c_void {
        ptr::from_mut(&mut self.address).cast()
    }
}

impl Drop for Detached {
    fn drop(&mut self) {
        let is_automatic = self.address == abi::MPI_BUFFER_AUTOMATIC;
        let address = if is_automatic { sentinels::buffer_automatic() } else { self.address };
        self.fortran.inspect(|fortran| fortran.set(address));
    }
}
