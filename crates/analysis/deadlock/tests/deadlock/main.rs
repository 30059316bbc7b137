//! The detector against a model of a job, and reports on random jobs.

mod detector;
mod report;
