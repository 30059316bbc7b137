//! The journal: what each rank does, on its way to the tools of `mpiexec` (`--check`, `--profile`, `--trace`, `-trace-ti`).
//!
//! | Step | Where |
//! |---|---|
//! | An MPI function finds that recording is on, and describes its call | `bindings/c` |
//! | A [`Writer`] puts [`Record`]s into a ring, and adds to counters, in memory that the host's agent shares | `ring` |
//! | The agent's [`Drain`] takes them, even if the rank is dead, and they go up the tree as output does | `launch/src/agent/journals.rs` |
//! | [`read`] decodes them on a thread of `mpiexec`, and pairs each receive with its send | `reader`, `matcher` |
//! | Each [`Tool`] gets all that, and ends with a section of the report | `mpiexec/src/tools.rs`, `report.rs` |
//!
//! A new tool is made in `Tools::read`, joins the list that [`read`] gets, and prints and adds its section in the closure
//! that is returned there. That runs on another thread, so what it keeps must be `Send`, which a tool need not be.
//!
//! Nothing is dropped: when the tools are slow, a ring fills and its rank waits. One process's records come in
//! order, but those of different processes interleave anyhow, so a receive may come before its send. A process is
//! recorded from the end of its `MPI_Init`. `MPI_Wtime`, `MPI_Abort`, conversions of handles and `MPI_T_*` never are.
//!
//! | [`Recording`] | A tool gets |
//! |---|---|
//! | Any | [`Record::Hello`] first and [`Totals`] last. Each operation and its [`Completion`], and so [`Message`]s |
//! | `profile` | The time at each call site. If it is alone, operations end with the first [`Record::CountsOnly`] |
//! | `trace` | [`Record::Enter`] and [`Record::Leave`] for every call, fruitless polls included |
//! | `intervals` | [`Record::Interval`] before each of those calls |
//! | `check` | Call sites, datatypes, epochs and [`Fault`]s |
//!
//! **Times** are nanoseconds since the launch by the clock of the head's host, to which other hosts are aligned within
//! half a round trip of their connection. So a message may seem to arrive just before it leaves. In a simulation they are
//! virtual, and start at 0. The calls of one thread nest if a callback calls MPI, and then both count the time. A call
//! in which a rank is killed is entered and never left.
//!
//! **Bytes** of a call are those of the buffer that it sends, puts, gets, writes or reads; of a collective, those of
//! this rank's send buffer. `MPI_Start` has those of what it starts. A receive has none, as its size is only known later.
//!
//! This crate never knows an ABI, a rule of the standard beyond the order of matching, or how a result is shown.

#![deny(unsafe_code)]

mod clock;
mod comm;
mod matcher;
mod places;
mod reader;
mod record;
#[expect(unsafe_code)]
mod ring;
pub mod routine;

pub use clock::{monotonic, ticks};
pub use comm::{Comm, CommId, Members, ProcessId};
pub use matcher::{End, Matcher, Message, Paired, Unpaired};
pub use places::Places;
pub use reader::{Delivery, Process, Processes, Reader, Tool, read};
pub use record::*;
pub use ring::{Drain, Recording, SiteTotal, Total, Totals, Writer};
pub use routine::Routine;

/// The library and the launcher must agree on this.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
