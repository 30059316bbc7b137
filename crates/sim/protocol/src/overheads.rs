//! The time that a rank itself spends on a message: SMPI's `smpi/os`, `smpi/ois` and `smpi/or`.

use serde::{Deserialize, Serialize};
use tutti_transport::simulated::SendCall;

/// From which size on an [`Overhead`] follows a line.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Segment {
    /// It is for payloads of more bytes than this.
    pub above: f64,
    /// What any message takes.
    pub seconds: f64,
    /// What each byte adds.
    pub seconds_per_byte: f64,
}

/// A time that depends on the size of a payload. The segments are in rising order, and the first also serves the
/// sizes below it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Overhead(pub Vec<Segment>);

impl Overhead {
    /// The seconds for a payload of so many bytes.
    pub fn at(&self, len: usize) -> f64 {
        let segment = self.0.iter().rfind(|it| len as f64 > it.above).or(self.0.first());
        segment.map_or(0.0, |it| (it.seconds + it.seconds_per_byte * len as f64).max(0.0))
    }
}

/// A host's overheads.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Overheads {
    /// Before a blocking send that is complete at once, or is synchronous.
    pub send: Overhead,
    /// Before a nonblocking send, and a send of a collective.
    pub isend: Overhead,
    /// After receiving a message whose send was complete at once.
    pub receive: Overhead,
}

impl Overheads {
    /// The seconds that pass before a send is posted.
    pub fn before_send(&self, call: SendCall, len: usize, is_detached: bool) -> f64 {
        match call {
            SendCall::Nonblocking => self.isend.at(len),
            SendCall::Blocking if !is_detached => 0.0,
            SendCall::Blocking | SendCall::Synchronous => self.send.at(len),
        }
    }

    /// The seconds that pass after a message has been received.
    pub fn after_receive(&self, len: usize, is_detached: bool) -> f64 {
        if is_detached { self.receive.at(len) } else { 0.0 }
    }
}
