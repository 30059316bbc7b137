//! `libmpicxx.so.12`, which is empty: MPI 3.0 removed the C++ bindings.
//!
//! MPICH's `mpicxx` links every program to it. Only a library with this soname keeps MPICH's own from being
//! loaded through a run path, so a link to `libmpi.so.12` would not do.
