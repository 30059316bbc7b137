//! `libmpi_abi.so.1`. This crate only links the C interface's exports into a shared library.

extern crate tutti_c;
