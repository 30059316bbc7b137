//! How an MPI program gets a new socket to Tutti's launcher, after a wrapper has closed `PMI_FD`.
//!
//! It connects to the agent's abstract Unix address and sends a greeting. The agent answers with one byte if the
//! connection is now the rank's, and hangs up if another MPI program is that rank.

use std::fmt;

/// The job's number and the rank.
pub type Greeting = [u8; 8];

/// The value of [`AGENT`](crate::variable::AGENT).
pub struct Address<'a> {
    /// The launcher's number for the rank's job.
    pub job: u32,
    /// Where the agent listens.
    pub name: &'a str,
}

impl<'a> Address<'a> {
    /// Reads the text form.
    pub fn parse(text: &'a str) -> Option<Self> {
        let (job, name) = text.split_once('@')?;
        Some(Self { job: job.parse().ok()?, name })
    }

    /// What a rank of this job sends.
    pub fn greeting(&self, rank: u32) -> Greeting {
        (u64::from(self.job) << 32 | u64::from(rank)).to_le_bytes()
    }
}

impl fmt::Display for Address<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.job, self.name)
    }
}

/// The job and the rank that a greeting names.
pub fn sender(greeting: Greeting) -> (u32, u32) {
    let number = u64::from_le_bytes(greeting);
    ((number >> 32) as u32, number as u32)
}
