//! `libmpi_abi.so.1`. This crate only links the C interface's exports into a shared library.

extern crate tutti_capi;

// SAFETY: the loader calls what this section lists, and the function needs no other initializer to have run.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = tutti_bootstrap::refuse_second_abi;
