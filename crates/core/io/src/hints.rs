//! The hints of a file. They must be the same on all ranks, so those of rank 0 count, and so does what rank 0 finds
//! out about the file system.

use tutti_error::Result;
use tutti_objects::{Comm, Info};
use tutti_sys::file::Striping;
use zerocopy::{FromBytes, IntoBytes};

use crate::storage::Storage;

/// Small enough to stay in a core's cache between the exchange and the system call.
const BUFFER_SIZE: u64 = 1 << 20;
/// Large enough to keep several servers busy.
const PARALLEL_BUFFER_SIZE: u64 = 16 << 20;
const MAX_BUFFER_SIZE: u64 = 1 << 28;
/// Every rank may send to every aggregator in each round, so more would only make the messages smaller.
const AGGREGATORS: u32 = 16;

/// The values of ROMIO's switches, and what each asks for.
const SWITCH: [(&str, Option<bool>); 3] =
    [("automatic", None), ("enable", Some(true)), ("disable", Some(false))];

#[derive(Clone, Copy, FromBytes, IntoBytes)]
#[repr(C)]
pub struct Hints {
    cb_buffer_size: u64,
    /// These two are 0 if they are not known.
    striping_unit: u64,
    striping_factor: i64,
    pub cb_nodes: u32,
    collective_buffering: u8,
    /// An index into [`SWITCH`].
    romio_ds_write: u8,
    /// Whether the stripes are those that the file system has told of, and not a hint.
    is_striped: u16,
}

impl Hints {
    pub fn new(comm: &Comm, storage: &Storage) -> Self {
        let striping = (comm.rank == 0).then(|| storage.striping()).flatten().unwrap_or_default();
        let (cb_buffer_size, cb_nodes) = match storage.is_parallel() {
            // The ranks of a host share its one client of the file system.
            true => (PARALLEL_BUFFER_SIZE, comm.group.hosts().map_or(1, |hosts| hosts.count())),
            false => (BUFFER_SIZE, comm.size().min(AGGREGATORS)),
        };
        Self {
            cb_buffer_size,
            striping_unit: striping.unit,
            striping_factor: striping.factor,
            cb_nodes,
            collective_buffering: 1,
            romio_ds_write: 0,
            is_striped: (striping.unit > 0).into(),
        }
    }

    pub fn collective_buffering(&self) -> bool {
        self.collective_buffering != 0
    }

    /// Whether writes are to be sieved, if the user has said.
    pub fn sieves_writes(&self) -> Option<bool> {
        SWITCH[usize::from(self.romio_ds_write)].1
    }

    /// The bytes of a stripe, if a buffer can hold one.
    pub fn stripe(&self) -> Option<u64> {
        (1..=MAX_BUFFER_SIZE).contains(&self.striping_unit).then_some(self.striping_unit)
    }

    /// The bytes of an aggregator's buffer, which holds whole stripes.
    pub fn buffer_size(&self) -> u64 {
        let stripe = self.stripe().unwrap_or(1);
        (self.cb_buffer_size / stripe).max(1) * stripe
    }

    /// With those in `info` that are understood. Collective; no rank returns before rank 0 has called.
    pub fn updated(mut self, comm: &Comm, info: &Info) -> Result<Self> {
        if let Some(size) = positive(info, "cb_buffer_size") {
            self.cb_buffer_size = size.min(MAX_BUFFER_SIZE);
        }
        if let Some(nodes) = positive(info, "cb_nodes") {
            self.cb_nodes = nodes.min(comm.size().into()) as u32;
        }
        if let Some(unit) = positive(info, "striping_unit").filter(|_| self.is_striped == 0) {
            self.striping_unit = unit;
        }
        if let Some(wanted) = info.hint::<bool>("collective_buffering") {
            self.collective_buffering = wanted.into();
        }
        let value = info.hint::<String>("romio_ds_write").unwrap_or_default();
        if let Some(index) = SWITCH.iter().position(|(name, _)| name.eq_ignore_ascii_case(&value)) {
            self.romio_ds_write = index as u8;
        }
        // The file's private communicator keeps the kinds of memory.
        comm.set_hints(info);
        comm.bcast(&mut self, 0)?;
        Ok(self)
    }

    pub fn to_info(self, comm: &Comm) -> Info {
        let always = [
            ("collective_buffering", self.collective_buffering().to_string()),
            ("cb_buffer_size", self.buffer_size().to_string()),
            ("cb_nodes", self.cb_nodes.to_string()),
            ("romio_ds_write", SWITCH[usize::from(self.romio_ds_write)].0.into()),
        ];
        let striping = [
            ("striping_unit", self.striping_unit.to_string()),
            ("striping_factor", self.striping_factor.to_string()),
        ];
        let known = striping.into_iter().filter(|(_, value)| value != "0");
        comm.with_memory_kinds(always.into_iter().chain(known).collect())
    }
}

fn positive(info: &Info, key: &str) -> Option<u64> {
    info.hint(key).filter(|&value| value > 0)
}

/// The hints that only count for a new file.
#[derive(Clone, Copy, Default)]
pub struct Creation {
    /// The hint `file_perm`, which is octal.
    pub permissions: Option<u32>,
    pub striping: Option<Striping>,
}

impl Creation {
    pub fn new(info: &Info) -> Self {
        let octal = |text: String| u32::from_str_radix(&text, 8).ok();
        let striping = Striping {
            unit: positive(info, "striping_unit").unwrap_or(0),
            factor: info.hint("striping_factor").filter(|&factor| factor >= -1).unwrap_or(0),
        };
        Self {
            permissions: info.hint("file_perm").and_then(octal).filter(|&bits| bits <= 0o7777),
            striping: (striping != Striping::default()).then_some(striping),
        }
    }
}
