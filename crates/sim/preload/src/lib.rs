//! `libtutti_sim.so`, which `mpiexec --simulate` preloads so that clocks, sleeps and the waits of threads are virtual.
//!
//! Each function here tells `tutti-sim-threads` what it is about to do, and has the C library's or the OpenMP runtime's
//! own do it. Times are real until a rank has joined, and on the MPI library's own threads. This crate never knows MPI.

#[macro_use]
mod interpose;

mod c11;
mod clocks;
mod descriptors;
mod openmp;
mod threads;
mod waits;

use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use tutti_sim_protocol::Services;
use tutti_sim_threads::Timekeeper;

/// Set by the rank when it joins.
#[unsafe(export_name = "tutti_sim_services")]
pub static SERVICES: AtomicPtr<Services> = AtomicPtr::new(null_mut());

/// Read by the rank when it joins.
#[unsafe(export_name = "tutti_sim_timekeeper")]
pub static TIMEKEEPER: &Timekeeper = &tutti_sim_threads::TIMEKEEPER;

/// A rank's fork is no rank.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = {
    extern "C" fn on_fork() {
        SERVICES.store(null_mut(), Relaxed);
        // SAFETY: a fork has one thread.
        unsafe { tutti_sim_threads::reset_after_fork() };
    }
    extern "C" fn on_load() {
        // SAFETY: the handler only stores to statics, and a preloaded library is never unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(on_fork)) };
    }
    on_load
};
