//! The few MPI functions that a measuring rank needs, from a library that is loaded at run time.

use std::ffi::{c_int, c_void};
use std::path::Path;
use std::ptr::null_mut;

use libloading::Library;
use tutti_abi::{MPI_BYTE, MPI_COMM_WORLD, MPI_DOUBLE, MPI_MAX, MPI_MAX_PROCESSOR_NAME, MPI_SUM};

type Address = *mut c_void;
type Handle = usize;

/// Errors are fatal, so none is checked.
pub struct Mpi {
    finalize: unsafe extern "C" fn() -> c_int,
    send: unsafe extern "C" fn(*const u8, c_int, Handle, c_int, c_int, Handle) -> c_int,
    receive: unsafe extern "C" fn(*mut u8, c_int, Handle, c_int, c_int, Handle, Address) -> c_int,
    start_receive: unsafe extern "C" fn(*mut u8, c_int, Handle, c_int, c_int, Handle, *mut Handle) -> c_int,
    wait: unsafe extern "C" fn(*mut Handle, Address) -> c_int,
    exchange: Sendrecv,
    allreduce: unsafe extern "C" fn(*const f64, *mut f64, c_int, Handle, Handle, Handle) -> c_int,
    allgather: unsafe extern "C" fn(*const f64, c_int, Handle, *mut f64, c_int, Handle, Handle) -> c_int,
    reduce_local: unsafe extern "C" fn(*const f64, *mut f64, c_int, Handle, Handle) -> c_int,
    pub rank: c_int,
    pub size: c_int,
    pub host: String,
}

#[rustfmt::skip]
type Sendrecv = unsafe extern "C" fn(
    *const u8, c_int, Handle, c_int, c_int, *mut u8, c_int, Handle, c_int, c_int, Handle, Address,
) -> c_int;

const BYTE: Handle = MPI_BYTE as Handle;
const DOUBLE: Handle = MPI_DOUBLE as Handle;
const WORLD: Handle = MPI_COMM_WORLD as Handle;

impl Mpi {
    pub fn start(path: &Path) -> Result<Self, libloading::Error> {
        type Init = unsafe extern "C" fn(Address, Address) -> c_int;
        type Name = unsafe extern "C" fn(*mut u8, *mut c_int) -> c_int;
        type Query = unsafe extern "C" fn(Handle, *mut c_int) -> c_int;
        let (mut rank, mut size, mut name, mut len) = (0, 0, [0u8; MPI_MAX_PROCESSOR_NAME as usize], 0);
        // SAFETY: these are the standard ABI's signatures, and each pointer is to enough room.
        unsafe {
            // It is never unloaded, since it may leave something to be done at exit.
            let library = Box::leak(Box::new(Library::new(path)?));
            library.get::<Init>(b"MPI_Init")?(null_mut(), null_mut());
            library.get::<Query>(b"MPI_Comm_rank")?(WORLD, &mut rank);
            library.get::<Query>(b"MPI_Comm_size")?(WORLD, &mut size);
            library.get::<Name>(b"MPI_Get_processor_name")?(name.as_mut_ptr(), &mut len);
            Ok(Self {
                send: *library.get(b"MPI_Send")?,
                receive: *library.get(b"MPI_Recv")?,
                start_receive: *library.get(b"MPI_Irecv")?,
                wait: *library.get(b"MPI_Wait")?,
                exchange: *library.get(b"MPI_Sendrecv")?,
                allreduce: *library.get(b"MPI_Allreduce")?,
                allgather: *library.get(b"MPI_Allgather")?,
                reduce_local: *library.get(b"MPI_Reduce_local")?,
                host: String::from_utf8_lossy(&name[..len as usize]).into_owned(),
                finalize: *library.get(b"MPI_Finalize")?,
                rank,
                size,
            })
        }
    }

    pub fn finish(self) {
        // SAFETY: MPI is initialized.
        unsafe { (self.finalize)() };
    }

    #[inline(always)]
    pub fn send(&self, bytes: &[u8], to: c_int) {
        // SAFETY: the pointer and length are a slice's.
        unsafe { (self.send)(bytes.as_ptr(), bytes.len() as c_int, BYTE, to, 0, WORLD) };
    }

    #[inline(always)]
    pub fn receive(&self, room: &mut [u8], from: c_int) {
        // SAFETY: the pointer and length are a slice's.
        unsafe { (self.receive)(room.as_mut_ptr(), room.len() as c_int, BYTE, from, 0, WORLD, null_mut()) };
    }

    pub fn exchange(&self, bytes: &[u8], room: &mut [u8], peer: c_int) {
        let (from, len, to, space) =
            (bytes.as_ptr(), bytes.len() as c_int, room.as_mut_ptr(), room.len() as c_int);
        // SAFETY: the pointers and lengths are slices'.
        unsafe { (self.exchange)(from, len, BYTE, peer, 0, to, space, BYTE, peer, 0, WORLD, null_mut()) };
    }

    pub fn exchange_by_request(&self, bytes: &[u8], room: &mut [u8], peer: c_int) {
        let mut request = 0;
        // SAFETY: the pointer and length are a slice's, and the receive has ended before that is given back.
        unsafe {
            (self.start_receive)(room.as_mut_ptr(), room.len() as c_int, BYTE, peer, 0, WORLD, &mut request);
            self.send(bytes, peer);
            (self.wait)(&mut request, null_mut());
        }
    }

    /// The largest of all ranks' values.
    pub fn max(&self, value: f64) -> f64 {
        let mut result = 0.0;
        // SAFETY: each pointer is to one value.
        unsafe { (self.allreduce)(&value, &mut result, 1, DOUBLE, MPI_MAX as Handle, WORLD) };
        result
    }

    /// Gives each rank's value its place in `all`.
    pub fn allgather(&self, value: f64, all: &mut [f64]) {
        assert!(all.len() == self.size as usize);
        // SAFETY: there is room for a value of each rank.
        unsafe { (self.allgather)(&value, 1, DOUBLE, all.as_mut_ptr(), 1, DOUBLE, WORLD) };
    }

    pub fn add(&self, terms: &[f64], sums: &mut [f64]) {
        let count = terms.len().min(sums.len()) as c_int;
        // SAFETY: both slices have so many values.
        unsafe { (self.reduce_local)(terms.as_ptr(), sums.as_mut_ptr(), count, DOUBLE, MPI_SUM as Handle) };
    }
}
