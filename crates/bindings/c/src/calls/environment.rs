//! Versions, the host, the clock, and the profiler's switch.

use std::rc::Rc;

use tutti_error::Result;
use tutti_objects::{hardware_info, virtual_clock};

use crate::args::{Out, TextOut};
use crate::entry::Call;
use crate::handle::{Handle, InfoCell};

pub fn get_version(_: &Call, version: Out<i32>, subversion: Out<i32>) -> Result {
    version.set(abi::MPI_VERSION)?;
    subversion.set(abi::MPI_SUBVERSION)
}

/// The maker whose ABI this is, and how that maker's version string starts.
const MAKER: Option<(&str, &str)> = cfg_select! {
    mpich => Some(("MPICH", "MPICH Version: 5.0.0")),
    openmpi => Some(("Open MPI", "Open MPI v5.0.0")),
    _ => None,
};

/// Tools such as mpi-pytest look for a maker's name anywhere in it. MPI.jl takes the ABI from its start alone.
fn library_version() -> String {
    let own = concat!("Tutti ", env!("CARGO_PKG_VERSION"), " (MPI 5.0");
    let Some((maker, start)) = MAKER else { return format!("{own})") };
    let own = format!("{own}, with {maker}'s ABI)");
    let is_julia = tutti_sys::dynamic::symbol(c"jl_ver_major").is_some();
    if is_julia { format!("{start}\n{own}") } else { own }
}

pub fn get_library_version(_: &Call, version: TextOut, resultlen: Out<i32>) -> Result {
    resultlen.set(version.write(library_version(), abi::MPI_MAX_LIBRARY_VERSION_STRING)?)
}

pub fn get_processor_name(_: &Call, name: TextOut, resultlen: Out<i32>) -> Result {
    let host = virtual_clock().map_or_else(tutti_sys::host, |clock| clock.host.clone());
    resultlen.set(name.write(host, abi::MPI_MAX_PROCESSOR_NAME)?)
}

pub fn get_hw_resource_info(cx: &Call, hw_info: Out<Handle<InfoCell>>) -> Result {
    hw_info.give(cx, Rc::new(hardware_info()?.into()))
}

/// All ranks on a host share this clock.
pub fn wtime() -> f64 {
    virtual_clock().map_or_else(|| tutti_sys::monotonic_time().as_secs_f64(), |clock| clock.read())
}

pub fn wtick() -> f64 {
    tutti_sys::monotonic_resolution().as_secs_f64()
}

/// The standard has it do nothing: it is there for a profiler to replace.
pub fn pcontrol(_: &Call, _level: i32) -> Result {
    Ok(())
}
