//! The objects that MPI's handles stand for, and what the standard says that they do.
//!
//! Everything here but a [`Shard`] runs under the library's [`lock`], and is shared by `Rc` and `RefCell`. The lock is released while
//! a call waits and while a user's callback runs, so no `RefCell` may be borrowed across either.
//!
//! This crate never knows an ABI's constants or C's pointers.

#![deny(unsafe_code)]

mod comm;
#[expect(unsafe_code)]
mod datatype;
mod deadlock;
mod group;
mod hardware;
mod info;
#[expect(unsafe_code)]
pub mod lock;
mod memory_kinds;
mod object;
mod op;
mod process;
mod request;
mod session;
#[expect(unsafe_code)]
mod shard;
#[expect(unsafe_code)]
mod simulated;
pub mod virtual_topology;

pub use comm::buffered::{BufferSlot, Space};
pub use comm::{
    Agreement, Collectives, Comm, Command, Direction, Message, PartitionedReceive, PartitionedSend,
    PersistentCollective, PersistentTransfer, Readiness, Series, Source, Spawned, SplitType,
};
pub use datatype::{Datatype, Origin, buffer_of, elements};
pub use deadlock::{Awaited, Handles};
pub use group::{Comparison, Group};
pub use hardware::hardware_info;
pub use info::Info;
pub use object::attributes::{CopyFunction, DeleteFunction, Keyval};
pub use object::errhandler::Errhandler;
pub use object::{Metadata, Object, ObjectKind};
pub use op::{Binder, Op, TypedOp};
pub use process::worker::{Submitted, Worker, blocking};
pub use process::{Process, Service};
pub use request::generalized::{Generalized, RequestCallbacks};
pub use request::status::{Field, Status};
pub use request::{Activity, Persistent, Request, Task, interruption};
pub use session::{Session, ThreadLevel};
pub use shard::{
    BYTES_PER_HANDLE, CommCopy, Engines, Handed, Key, ReceiveFrom, RequestState, SendTo, ServiceAccess,
    ServiceSlot, ServiceTransfer, Shard, ShardRule, ShardService, ShardState, SpinLock, Transfer,
};
pub use simulated::{ClockHold, SimulatedDisk, virtual_clock};
pub use tutti_deadlock::{Kind as NeedKind, Label};
pub use tutti_shm::Home;
pub use tutti_transport::simulated::Poll;
