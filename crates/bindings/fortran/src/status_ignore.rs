//! `mpi.h` gives C the addresses of the statuses that mean "ignore", in variables that are set when this library is loaded.

use crate::sentinels::{status_ignore, statuses_ignore};

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = tell_c;

extern "C" fn tell_c() {
    let old = [status_ignore::address(), statuses_ignore::address()];
    let f08 = cfg_select! {
        mpich => [(&raw const status_ignore::F08).addr(), (&raw const statuses_ignore::F08).addr()],
        _ => old,
    };
    let names = [
        c"MPI_F_STATUS_IGNORE",
        c"MPI_F_STATUSES_IGNORE",
        c"MPI_F08_STATUS_IGNORE",
        c"MPI_F08_STATUSES_IGNORE",
    ];
    for (name, &address) in names.into_iter().zip([old, f08].as_flattened()) {
        // Another maker's library of the standard ABI may lack them.
        if let Some(variable) = tutti_sys::dynamic::symbol(name) {
            // SAFETY: it is a pointer, which nothing reads while this library is being loaded.
            unsafe { variable.cast::<usize>().write(address) };
        }
    }
}
