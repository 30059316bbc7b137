//! The macros of `tutti-mpi`, which exports them and has their examples.
//!
//! This crate never knows MPI: what it writes only hands names and offsets to `tutti-mpi`.

#![forbid(unsafe_code)]

mod element;
mod test;

use proc_macro::TokenStream;
use syn::{Error, parse_macro_input};

/// Makes a `#[repr(C)]` struct an `Element`, if each of its fields is an element or an array of them.
#[proc_macro_derive(Element)]
pub fn element(item: TokenStream) -> TokenStream {
    element::derive(parse_macro_input!(item)).unwrap_or_else(Error::into_compile_error).into()
}

/// Runs a test on several ranks under plain `cargo test`: `#[tutti_mpi::test(ranks = 4)]`.
///
/// The function takes an `Mpi` of any thread level, or nothing. The job is ended after `timeout = SECONDS`,
/// by default 60. With `fault_tolerant = true` it goes on when a rank dies.
#[proc_macro_attribute]
pub fn test(options: TokenStream, item: TokenStream) -> TokenStream {
    test::expand(options.into(), parse_macro_input!(item)).unwrap_or_else(Error::into_compile_error).into()
}
