//! Which threads call MPI, and whether the level that `MPI_Init_thread` granted allows that.
//!
//! Each session has a level of its own, for its own objects, so nothing is judged while another is open.

use rustc_hash::FxHashMap;
use tutti_journal::routine::Row;
use tutti_journal::{At, Fault, Record};
use tutti_objects::{ThreadLevel, lock};

use super::{RecordedCall, Recorder};
use crate::calls::World;

pub struct Threads {
    numbers: FxHashMap<usize, u32>,
    /// The call that started the world model.
    pub init: Option<At>,
    /// The calls that are running, if threads must take turns.
    inside: Vec<At>,
}

/// Whether any thread may make a call at any time.
#[rustfmt::skip]
fn is_always_allowed(row: Row) -> bool {
    use Row::*;
    matches!(
        row,
        Initialized | Finalized | GetVersion | GetLibraryVersion | AbiGetVersion | AbiGetInfo
        | InfoCreate | InfoCreateEnv | InfoSet | InfoDelete | InfoGetString | InfoGetNkeys | InfoGetNthkey
        | InfoDup | InfoFree | SessionInit | SessionCreateErrhandler | SessionCallErrhandler | ErrhandlerFree
        | ErrorString | ErrorClass | AddErrorClass | AddErrorCode | AddErrorString
        | RemoveErrorClass | RemoveErrorCode | RemoveErrorString | QueryThread | IsThreadMain
    )
}

impl Threads {
    pub fn new() -> Self {
        Self { numbers: [(lock::thread_id(), 0)].into_iter().collect(), init: None, inside: Vec::new() }
    }

    /// This thread's.
    pub fn number(&mut self) -> u32 {
        let next = self.numbers.len() as u32;
        *self.numbers.entry(lock::thread_id()).or_insert(next)
    }

    pub fn is_alone(&self) -> bool {
        self.numbers.len() == 1
    }

    /// Whether no thread but this one has called MPI.
    pub fn is_only_caller(&mut self) -> bool {
        self.number() == 0 && self.is_alone()
    }

    pub fn leave(&mut self, at: &At) {
        self.inside.retain(|other| (other.thread, other.time) != (at.thread, at.time));
    }
}

impl Recorder {
    pub(super) fn enter_thread(&mut self, call: &mut RecordedCall) {
        let Some(World { session, main_thread }) = &*call.args.mpi.world.borrow() else { return };
        let (level, row) = (session.thread_level, call.args.row());
        if is_always_allowed(row) || self.process.open_sessions() > 1 {
            return;
        }
        let other = self.threads.inside.iter().find(|other| other.thread != call.at.thread).copied();
        if level == ThreadLevel::Serialized {
            self.threads.inside.push(self.output.locate(&mut call.at));
        }
        let fault = if let Some(init) = self.threads.init
            && lock::thread_id() != *main_thread
            && (level < ThreadLevel::Serialized || row == Row::Finalize)
        {
            Fault::NotMain { level: level.name(), init }
        } else if let Some(other) = other {
            Fault::Concurrent { level: level.name(), other }
        } else {
            return;
        };
        let at = self.output.locate(&mut call.at);
        self.output.write(&Record::Fault(at, fault));
    }
}
