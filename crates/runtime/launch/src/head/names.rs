//! The names that ranks have published, as the head keeps them for other hosts. No I/O.
//!
//! Within a host, the publisher's own socket answers and keeps a second publisher out. That goes with the
//! program, even behind a wrapper, so an entry here never counts on its own host.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tutti_pmi::{MAX_NAME, Message, unescape};

use crate::protocol::{HostId, RankId};

const MAX_NAMES: usize = 1 << 14;

/// What a rank asks about a service. Services and ports stay the words that they are in PMI.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Request {
    Publish { port: String },
    Unpublish,
    LookUp,
}

struct Entry {
    publisher: RankId,
    host: HostId,
    port: String,
}

#[derive(Default)]
pub(crate) struct Names(BTreeMap<String, Entry>);

impl Names {
    /// Answers a `rank` on `host`. While there `is_one_host`, names are kept only in case a spawn adds another, so
    /// publishing never fails.
    pub fn answer(
        &mut self,
        rank: RankId,
        host: HostId,
        service: String,
        request: Request,
        is_one_host: bool,
    ) -> Message {
        let elsewhere = self.0.get(&service).filter(|entry| entry.host != host);
        match request {
            Request::LookUp => match elsewhere {
                Some(entry) => Message::success("lookup_result").with("port", &entry.port),
                None => Message::failure("lookup_result", "service_not_found"),
            },
            Request::Publish { .. } if elsewhere.is_some() => {
                Message::failure("publish_result", "it is published already, on another host")
            }
            Request::Publish { port } => match self.insert(service, Entry { publisher: rank, host, port }) {
                Err(cause) if !is_one_host => Message::failure("publish_result", &cause),
                _ => Message::success("publish_result"),
            },
            Request::Unpublish => {
                if self.0.get(&service).is_some_and(|entry| entry.publisher == rank) {
                    self.0.remove(&service);
                }
                Message::success("unpublish_result")
            }
        }
    }

    /// Drops the names of the ranks that are gone.
    pub fn withdraw(&mut self, is_gone: impl Fn(RankId) -> bool) {
        self.0.retain(|_, entry| !is_gone(entry.publisher));
    }

    fn insert(&mut self, service: String, entry: Entry) -> Result<(), String> {
        if [&service, &entry.port].iter().any(|word| unescape(word).len() > MAX_NAME) {
            return Err(format!("on several hosts, a name and its port have at most {MAX_NAME} bytes each"));
        }
        if self.0.len() == MAX_NAMES && !self.0.contains_key(&service) {
            return Err(format!("on several hosts, at most {MAX_NAMES} names are published at a time"));
        }
        self.0.insert(service, entry);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_number_of_names_is_bounded() {
        let (mut names, rank) = (Names::default(), RankId { job: 0, rank: 0 });
        let mut publish =
            |n: usize| names.answer(rank, 0, n.to_string(), Request::Publish { port: "p".into() }, false);
        assert_eq!((0..).find(|&n| !publish(n).succeeded()), Some(MAX_NAMES));
    }
}
