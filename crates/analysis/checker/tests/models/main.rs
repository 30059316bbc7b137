//! Random journals, given to the checker and to simple models.

mod buffering;
mod collectives;
mod conflicts;
mod job;
mod memory;
mod owners;
mod signatures;
