//! The kinds of calls that a timeline tells apart.

use tutti_journal::Routine;
use tutti_journal::routine::{Name, Row};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Category {
    Message,
    Completion,
    Collective,
    OneSided,
    File,
    Other,
}

impl Category {
    /// In the order of the variants.
    pub const NAMES: [&str; 6] = ["point-to-point", "completion", "collective", "one-sided", "file", "other"];

    pub fn of(routine: Routine) -> Self {
        use Row::*;
        match routine.row() {
            Wait | Waitall | Waitany | Waitsome => Self::Completion,
            Test | Testall | Testany | Testsome | Parrived => Self::Completion,
            RequestGetStatus | RequestGetStatusAll => Self::Completion,
            RequestGetStatusAny | RequestGetStatusSome => Self::Completion,
            Recv | Mrecv | Imrecv | Probe | Iprobe | Mprobe | Improbe => Self::Message,
            Start | Startall | Pready | PreadyRange | PreadyList => Self::Message,
            Barrier | Bcast => Self::Collective,
            _ if routine.has(Name::Dest) => Self::Message,
            _ if routine.has(Name::Recvbuf) => Self::Collective,
            _ if routine.has(Name::Win) => Self::OneSided,
            _ if routine.has(Name::Fh) => Self::File,
            _ => Self::Other,
        }
    }

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}
