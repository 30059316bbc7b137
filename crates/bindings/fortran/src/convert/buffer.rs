//! Choice buffers.

use std::ffi::c_void;

use super::scratch::Scratch;
use super::{Argument, address_out};
use crate::c::{Handle, Request};
use crate::reference::Ref;
use crate::section::{Array, Section};
use crate::{extension, sentinels};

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

#[inline]
pub fn address(buffer: impl Choice) -> *mut c_void {
    match buffer.first() {
        first if sentinels::bottom::is(first) => abi::MPI_BOTTOM as _,
        first if sentinels::in_place::is(first) => abi::MPI_IN_PLACE as _,
        first => first.cast(),
    }
}

/// Memory that MPI keeps.
pub fn kept(buffer: impl Choice) -> *mut c_void {
    if sentinels::buffer_automatic::is(buffer.first()) {
        abi::MPI_BUFFER_AUTOMATIC as _
    } else {
        address(buffer)
    }
}

const REQUEST_NULL: i32 = abi::fortran_integer(abi::MPI_REQUEST_NULL);

/// A buffer of `mpi_f08`. If it has gaps, C gets a copy.
pub struct Buffer {
    first: *mut c_void,
    /// With the request that is to keep it, if the call makes one.
    copy: Option<(Box<Scratch>, Option<Ref<i32>>)>,
}

pub fn buffer(buffer: &Array, is_written: bool, request: Option<Ref<i32>>) -> Buffer {
    match &buffer.section {
        None => Buffer { first: address(buffer), copy: None },
        Some(section) => copied(section, is_written, request),
    }
}

#[cold]
fn copied(section: &Section, is_written: bool, request: Option<Ref<i32>>) -> Buffer {
    // It stays null if the call fails.
    request.inspect(|request| request.set(REQUEST_NULL));
    let scratch = Box::new(Scratch::new(section.clone(), is_written));
    Buffer { first: scratch.first().cast(), copy: Some((scratch, request)) }
}

#[cold]
fn finish_copy(mut scratch: Box<Scratch>, request: Option<Ref<i32>>) {
    match request.map(Ref::get) {
        None => scratch.write_back(),
        Some(REQUEST_NULL) => {}
        Some(request) => stage(Request::from_fortran(request), scratch),
    }
}

/// Gives a copy to its request, so that it is read and written back whichever language starts or completes that.
fn stage(request: Request, scratch: Box<Scratch>) {
    unsafe extern "C" fn copy_in(scratch: *mut Scratch) {
        // SAFETY: the C library owns the box, and calls these one at a time.
        unsafe { (*scratch).read() }
    }
    unsafe extern "C" fn copy_out(scratch: *mut Scratch) {
        // SAFETY: as above.
        unsafe { (*scratch).write_back() }
    }
    unsafe extern "C" fn release(scratch: *mut Scratch) {
        // SAFETY: as above, and this call is the last.
        drop(unsafe { Box::from_raw(scratch) });
    }
    // SAFETY: the three functions take what they are registered with.
    unsafe { (extension::get().request_stage)(request, Box::into_raw(scratch), copy_in, copy_out, release) };
}

impl Argument<c_void> for Buffer {
    fn c(&mut self) -> *mut c_void {
        self.first
    }
}

impl Drop for Buffer {
    /// A request is a later argument than its buffers, so it has been written back by now.
    fn drop(&mut self) {
        if let Some((scratch, request)) = self.copy.take() {
            finish_copy(scratch, request);
        }
    }
}

/// Where the address of a buffer that was attached goes. Only `mpi_f08`, which passes a `C_PTR`, is told it.
pub trait Detached {
    fn tell(&self, _address: usize) {}
}

impl Detached for Ref<u8> {}

impl Detached for Ref<usize> {
    fn tell(&self, address: usize) {
        self.set(address);
    }
}

pub fn detached(fortran: impl Detached) -> impl Argument<c_void> {
    // Only `mpi_f08` is told, so this is its sentinel.
    let automatic = cfg_select! {
        mpich => (&raw const sentinels::buffer_automatic::F08).addr(),
        _ => sentinels::buffer_automatic::address(),
    };
    address_out(move |address| {
        fortran.tell(if address == abi::MPI_BUFFER_AUTOMATIC { automatic } else { address });
    })
}
