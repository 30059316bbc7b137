//! Random journals, judged by the checker and by simple models.

mod buffering;
mod collectives;
mod conflicts;
mod job;
mod signatures;
