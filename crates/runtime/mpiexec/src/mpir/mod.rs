//! The MPIR Process Acquisition Interface, by which a parallel debugger learns the ranks' processes from `mpiexec`'s memory.

use std::ffi::{CString, c_char, c_int};
use std::ptr;

use tutti_launch::{Debugger, Processes};

const DEBUG_SPAWNED: c_int = 1;
const DEBUG_ABORTING: c_int = 2;

/// `MPIR_PROCDESC`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Descriptor {
    host_name: *const c_char,
    executable_name: *const c_char,
    pid: c_int,
}

unsafe extern "C" {
    static mut MPIR_proctable: *const Descriptor;
    static mut MPIR_proctable_size: c_int;
    static mut MPIR_being_debugged: c_int;
    static mut MPIR_debug_state: c_int;
    static mut MPIR_debug_abort_string: *const c_char;
    safe fn MPIR_Breakpoint();
}

/// The table is filled in any case, since a tool may attach later. One that is there already has the ranks wait for it.
pub fn debugger() -> Debugger {
    // SAFETY: only a tool writes it, while this process is stopped.
    let holds_ranks = unsafe { (&raw const MPIR_being_debugged).read_volatile() } != 0;
    Debugger { holds_ranks, started, failed }
}

fn started(groups: Vec<Processes>) {
    let size = groups.iter().map(|group| group.ranks.len()).sum();
    let table =
        vec![Descriptor { host_name: ptr::null(), executable_name: ptr::null(), pid: 0 }; size].leak();
    for Processes { host, file, ranks } in groups {
        let [host_name, executable_name] =
            [CString::new(host).unwrap_or_default(), file].map(|it| it.into_raw().cast_const());
        for (rank, pid) in ranks {
            table[rank as usize] = Descriptor { host_name, executable_name, pid };
        }
    }
    // SAFETY: only the main thread uses these.
    unsafe {
        (MPIR_proctable, MPIR_proctable_size, MPIR_debug_state) =
            (table.as_ptr(), size as c_int, DEBUG_SPAWNED)
    };
    MPIR_Breakpoint();
}

fn failed(status: u8) {
    let text = CString::new(format!("the job has failed with status {status}")).unwrap_or_default();
    // SAFETY: only the main thread uses these.
    unsafe { (MPIR_debug_abort_string, MPIR_debug_state) = (text.into_raw(), DEBUG_ABORTING) };
    MPIR_Breakpoint();
}
