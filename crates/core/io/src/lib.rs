//! MPI-IO, on any file system that the ranks share.
//!
//! An [`Access`] names the choices that tell the standard's forty access functions apart. It comes down to a
//! buffer in the file's representation (`datarep`) and a `region` of the file, which the `view` gives. One
//! process moves those by itself (`independent`), or all do so together (`collective`, `two_phase`).
//! A nonblocking access does so on a thread (`offload`), and ends in the `background` of later calls.
//! Only `storage` and `locks` call the operating system.
//!
//! This crate never knows an ABI's constants, handles or transports, and makes no file but the user's.

#![deny(unsafe_code)]

mod access;
mod amode;
#[expect(unsafe_code)]
mod background;
mod collective;
#[expect(unsafe_code)]
mod datarep;
mod file;
mod hints;
#[expect(unsafe_code)]
mod independent;
mod locks;
#[expect(unsafe_code)]
mod offload;
mod pointers;
#[expect(unsafe_code)]
mod region;
#[expect(unsafe_code)]
mod shared_state;
mod storage;
#[expect(unsafe_code)]
mod two_phase;
mod view;

pub use access::{Access, Coordination, Direction, Position};
pub use amode::Amode;
pub use datarep::{Callbacks, Conversion, Data, Datarep, Datareps};
pub use file::File;
pub use pointers::Whence;
pub use storage::delete;
pub use view::{Displacement, View, ViewTypes};

/// The least number up to `end` for which `holds` does not, where it holds for all below that.
fn partition_point(end: usize, holds: impl Fn(usize) -> bool) -> usize {
    let mut range = 0..end;
    while !range.is_empty() {
        let middle = range.start + range.len() / 2;
        range = if holds(middle) { middle + 1..range.end } else { range.start..middle };
    }
    range.start
}
