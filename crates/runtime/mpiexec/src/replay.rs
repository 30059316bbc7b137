//! `-replay`: a time-independent trace takes the place of the program.

use std::path::PathBuf;

use tutti_error::{Result, bail};

use crate::cluster::Cluster;
use crate::report::Destination;

#[expect(dead_code)]
pub struct Replay {
    pub trace: PathBuf,
    /// What `-np` says.
    pub ranks: Option<u32>,
    pub cluster: Cluster,
    pub report: Option<Destination>,
}

impl Replay {
    /// Gives the exit status.
    pub fn run(self) -> Result<u8> {
        bail!(UnsupportedOperation, "-replay is not supported")
    }
}
