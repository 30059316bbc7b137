//! The hints of a file. They must be the same on all ranks, so those of rank 0 count.

use tutti_error::Result;
use tutti_objects::{Comm, Info};
use zerocopy::{FromBytes, IntoBytes};

/// Small enough to stay in a core's cache between the exchange and the system call.
const BUFFER_SIZE: u64 = 1 << 20;
const MAX_BUFFER_SIZE: u64 = 1 << 28;
/// Every rank may send to every aggregator in each round, so more would only make the messages smaller.
const AGGREGATORS: u32 = 16;

/// The values of ROMIO's switches, and what each asks for.
const SWITCH: [(&str, Option<bool>); 3] =
    [("automatic", None), ("enable", Some(true)), ("disable", Some(false))];

#[derive(Clone, Copy, FromBytes, IntoBytes)]
#[repr(C)]
pub struct Hints {
    pub cb_buffer_size: u64,
    pub cb_nodes: u32,
    collective_buffering: u16,
    /// An index into [`SWITCH`].
    romio_ds_write: u16,
}

impl Hints {
    pub fn new(comm: &Comm) -> Self {
        Self {
            cb_buffer_size: BUFFER_SIZE,
            cb_nodes: comm.size().min(AGGREGATORS),
            collective_buffering: 1,
            romio_ds_write: 0,
        }
    }

    pub fn collective_buffering(&self) -> bool {
        self.collective_buffering != 0
    }

    /// Whether writes are to be sieved, if the user has said.
    pub fn sieves_writes(&self) -> Option<bool> {
        SWITCH[usize::from(self.romio_ds_write)].1
    }

    /// With those in `info` that are understood. Collective; no rank returns before rank 0 has called.
    pub fn updated(mut self, comm: &Comm, info: &Info) -> Result<Self> {
        let positive = |key| info.hint::<u64>(key).filter(|&value| value > 0);
        if let Some(size) = positive("cb_buffer_size") {
            self.cb_buffer_size = size.min(MAX_BUFFER_SIZE);
        }
        if let Some(nodes) = positive("cb_nodes") {
            self.cb_nodes = nodes.min(comm.size().into()) as u32;
        }
        if let Some(wanted) = info.hint::<bool>("collective_buffering") {
            self.collective_buffering = wanted.into();
        }
        let value = info.hint::<String>("romio_ds_write").unwrap_or_default();
        if let Some(index) = SWITCH.iter().position(|(name, _)| name.eq_ignore_ascii_case(&value)) {
            self.romio_ds_write = index as u16;
        }
        // The file's private communicator keeps the kinds of memory.
        comm.set_hints(info);
        comm.bcast(&mut self, 0)?;
        Ok(self)
    }

    pub fn to_info(self, comm: &Comm) -> Info {
        comm.with_memory_kinds(Info::from_iter([
            ("collective_buffering", self.collective_buffering().to_string()),
            ("cb_buffer_size", self.cb_buffer_size.to_string()),
            ("cb_nodes", self.cb_nodes.to_string()),
            ("romio_ds_write", SWITCH[usize::from(self.romio_ds_write)].0.into()),
        ]))
    }
}

/// The hint `file_perm`, which is octal.
pub fn permissions(info: &Info) -> Option<u32> {
    u32::from_str_radix(&info.hint::<String>("file_perm")?, 8).ok().filter(|&bits| bits <= 0o7777)
}
