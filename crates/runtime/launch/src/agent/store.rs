//! One agent's part of a job's key-value store. No I/O.
//!
//! A fence takes values up to the head, and none down. They come down when a rank asks, and each agent on
//! the way keeps a copy until the next fence. A value that is posted goes up at once, so no agent remembers that a
//! key was absent.

use std::collections::HashMap;

use crate::protocol::HostId;

/// Who waits for a value.
#[derive(Clone, Copy)]
pub(crate) enum Requester {
    Rank(u32),
    Subagent(HostId),
}

pub(crate) enum Lookup {
    Known(String),
    /// The requester waits for [`Store::learn`]. If it is the `first`, the value has yet to be fetched.
    Awaited {
        first: bool,
    },
}

#[derive(Default)]
pub(crate) struct Store {
    known: HashMap<String, String>,
    /// Held back until the fence, so that a script's next program cannot overwrite what a slower
    /// rank of this one has yet to get.
    pub unfenced: HashMap<String, String>,
    awaited: HashMap<String, Vec<Requester>>,
}

impl Store {
    pub fn get(&mut self, key: &str, requester: Requester) -> Lookup {
        if let Some(value) = self.known.get(key) {
            return Lookup::Known(value.clone());
        }
        let requesters = self.awaited.entry(key.to_owned()).or_default();
        requesters.push(requester);
        Lookup::Awaited { first: requesters.len() == 1 }
    }

    /// Returns those who wait for this value.
    pub fn learn(&mut self, key: &str, value: Option<String>) -> Vec<Requester> {
        self.known.extend(value.map(|value| (key.to_owned(), value)));
        self.awaited.remove(key).unwrap_or_default()
    }

    /// Ends a fence. Any copy may be stale now, except of what was put at or below this agent.
    pub fn release(&mut self) {
        self.known = std::mem::take(&mut self.unfenced);
    }
}
