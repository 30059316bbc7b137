//! The judge against a model of a job, and reports on random jobs.

mod judge;
mod report;
