//! Pairing each receive with its send, from what the two processes have seen apart.
//!
//! Messages do not overtake. So of the receives that got one source and tag, the nth to be posted got the nth such
//! message that was not cancelled. A receive's place in that order is sure once all before it have completed that might
//! be in it too.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{At, Comm, CommId, Completion, Data, OpId, Outcome, ProcessId, Transfer};

/// How many ends may wait in one mailbox, as for a side that has no journal, or behind a receive that is completed late.
const MAX_WAITING: usize = 1 << 20;

/// A send or a receive.
#[derive(Debug)]
pub struct End {
    /// The index of its process.
    pub process: usize,
    /// Its communicator.
    pub comm: Rc<Comm>,
    /// How it started. After a matching probe, `at` and `data` are those of the receive.
    pub transfer: Transfer,
    /// Absent if the program never learnt of its end.
    pub completion: Option<Completion>,
    /// Whether it is the send.
    pub is_send: bool,
}

/// A send, and the receive that has matched it or was bound to.
#[derive(Debug)]
#[expect(missing_docs)]
pub struct Message {
    pub send: End,
    pub receive: End,
}

/// Why an end is in no message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unpaired {
    /// It was cancelled, or its call failed.
    Withdrawn,
    /// The journals do not tell, as after a wildcard receive was freed.
    Untraceable,
    /// No journal has anything that matches it.
    Unmatched,
}

/// What has become of sends and receives.
#[derive(Debug)]
#[expect(missing_docs, clippy::large_enum_variant, reason = "most are messages")]
pub enum Paired {
    Both(Message),
    Alone(End, Unpaired),
}

/// A process and one of its operations.
type Key = (usize, OpId);

/// A process's part of a communicator.
type Mailbox = (CommId, ProcessId);

/// The messages that a receive accepts. Without wildcards, they are those that keep their order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Pattern {
    mailbox: Mailbox,
    pair: u32,
    source: Option<u32>,
    tag: Option<u32>,
}

impl Pattern {
    fn is_wild(&self) -> bool {
        self.source.is_none() || self.tag.is_none()
    }

    /// The patterns with wildcards that accept all that this does.
    fn wider(self) -> [Self; 3] {
        let wildcards = [(None, self.tag), (self.source, None), (None, None)];
        wildcards.map(|(source, tag)| Self { source, tag, ..self })
    }
}

impl End {
    fn pattern(&self) -> Pattern {
        let Transfer { peer, tag, pair, .. } = &self.transfer;
        let (owner, source) = match peer {
            Some(dest) if self.is_send => (self.comm.peers().get(*dest), Some(self.comm.rank)),
            _ => (self.comm.own(), *peer),
        };
        Pattern { mailbox: (self.comm.id(), owner), pair: *pair, source, tag: *tag }
    }
}

#[derive(Default)]
struct Channel {
    sends: VecDeque<Key>,
    receives: BTreeSet<Key>,
}

fn reduce_load(loads: &mut FxHashMap<Mailbox, usize>, mailbox: Mailbox, ends: usize) {
    match loads.get_mut(&mailbox) {
        Some(load) if *load > ends => *load -= ends,
        _ => _ = loads.remove(&mailbox),
    }
}

/// It holds only what is in flight, or what one journal has shown sooner than the other.
#[derive(Default)]
pub struct Matcher {
    ends: FxHashMap<Key, End>,
    /// How many ends wait in each mailbox.
    loads: FxHashMap<Mailbox, usize>,
    channels: FxHashMap<Pattern, Channel>,
    /// The receives whose source or tag is not known yet.
    wildcards: BTreeSet<(Pattern, Key)>,
    /// For some of those, the channels that wait to know.
    waiting: FxHashMap<Key, FxHashSet<Pattern>>,
    untraceable: FxHashSet<Mailbox>,
    /// Nothing more will complete.
    is_over: bool,
    results: Vec<Paired>,
}

impl Matcher {
    /// A send has started.
    pub fn send(&mut self, process: usize, comm: Rc<Comm>, transfer: Transfer) {
        self.start(End { process, comm, transfer, completion: None, is_send: true });
    }

    /// A receive has been posted.
    pub fn receive(&mut self, process: usize, comm: Rc<Comm>, transfer: Transfer) {
        self.start(End { process, comm, transfer, completion: None, is_send: false });
    }

    /// The receive of a matching probe has got its buffer.
    pub fn claim(&mut self, process: usize, op: OpId, at: At, data: Data) {
        if let Some(End { transfer, .. }) = self.ends.get_mut(&(process, op)) {
            (transfer.at, transfer.data) = (at, data);
        }
    }

    /// An operation of any kind has ended.
    pub fn complete(&mut self, process: usize, op: OpId, completion: Completion) {
        let key = (process, op);
        let Some(end) = self.ends.get_mut(&key) else { return };
        end.completion = Some(completion);
        let pattern = end.pattern();
        match completion.outcome {
            Outcome::Withdrawn => self.drop_end(pattern, key, Unpaired::Withdrawn),
            Outcome::Received { source, tag, .. } if pattern.is_wild() => {
                self.resolve(pattern, key, Pattern { source: Some(source), tag: Some(tag), ..pattern });
            }
            outcome if outcome == Outcome::Unknown || pattern.is_wild() => self.give_up(pattern.mailbox),
            _ => self.pair(pattern),
        }
    }

    /// Pairs what was bound to match, though the job has ended first.
    pub fn finish(&mut self) {
        self.is_over = true;
        let channels = BTreeSet::from_iter(self.channels.keys().copied());
        channels.iter().for_each(|&pattern| self.pair(pattern));
        let mut accepted = FxHashMap::<Pattern, Vec<Pattern>>::default();
        for &channel in channels.iter().filter(|_| !self.wildcards.is_empty()) {
            channel.wider().into_iter().for_each(|wider| accepted.entry(wider).or_default().push(channel));
        }
        for (key, pattern) in BTreeMap::from_iter(self.wildcards.iter().map(|&(pattern, key)| (key, pattern)))
        {
            if !self.ends.contains_key(&key) {
                continue;
            }
            let first_send = |&it: &Pattern| Some((*self.channels.get(&it)?.sends.front()?, it));
            let candidates =
                Vec::from_iter(accepted.get(&pattern).into_iter().flatten().filter_map(first_send));
            match candidates.iter().min() {
                None => self.drop_end(pattern, key, Unpaired::Unmatched),
                Some(&(_, first)) if candidates.iter().all(|(_, it)| it.source == first.source) => {
                    self.resolve(pattern, key, first);
                }
                Some(_) => self.give_up(pattern.mailbox),
            }
        }
        let left = BTreeMap::from_iter(self.ends.drain());
        self.results.extend(left.into_values().map(|end| Paired::Alone(end, Unpaired::Unmatched)));
    }

    /// What has been found since the last call.
    pub fn results(&mut self) -> impl Iterator<Item = Paired> {
        self.results.drain(..)
    }

    fn start(&mut self, end: End) {
        let (key, pattern, is_send) = ((end.process, end.transfer.op), end.pattern(), end.is_send);
        if self.untraceable.contains(&pattern.mailbox) {
            return self.results.push(Paired::Alone(end, Unpaired::Untraceable));
        }
        self.ends.insert(key, end);
        if *self.loads.entry(pattern.mailbox).and_modify(|load| *load += 1).or_insert(1) > MAX_WAITING {
            return self.give_up(pattern.mailbox);
        }
        if pattern.is_wild() {
            self.wildcards.insert((pattern, key));
            return;
        }
        let Channel { sends, receives } = self.channels.entry(pattern).or_default();
        if is_send { sends.push_back(key) } else { _ = receives.insert(key) }
    }

    /// Puts a wildcard receive into the channel that it has matched.
    fn resolve(&mut self, pattern: Pattern, key: Key, channel: Pattern) {
        self.channels.entry(channel).or_default().receives.insert(key);
        self.forget_wildcard(pattern, key);
        self.pair(channel);
    }

    fn forget_wildcard(&mut self, pattern: Pattern, key: Key) {
        self.wildcards.remove(&(pattern, key));
        self.waiting.remove(&key).into_iter().flatten().for_each(|channel| self.pair(channel));
    }

    fn drop_end(&mut self, pattern: Pattern, key: Key, why: Unpaired) {
        self.results.extend(self.ends.remove(&key).map(|end| Paired::Alone(end, why)));
        reduce_load(&mut self.loads, pattern.mailbox, 1);
        let Some(channel) = self.channels.get_mut(&pattern) else {
            return self.forget_wildcard(pattern, key);
        };
        if !channel.receives.remove(&key) {
            channel.sends.retain(|&send| send != key);
        }
        self.pair(pattern);
    }

    fn pair(&mut self, pattern: Pattern) {
        let Some(Channel { sends, receives }) = self.channels.get_mut(&pattern) else { return };
        let is_sure = |ends: &FxHashMap<Key, End>, key| self.is_over || ends[&key].completion.is_some();
        while let (Some(&send), Some(&receive)) = (sends.front(), receives.first())
            && is_sure(&self.ends, send)
            && is_sure(&self.ends, receive)
        {
            let earlier = |wider| self.wildcards.range((wider, (0, 0))..(wider, receive)).next();
            if let Some(&(_, wildcard)) = pattern.wider().into_iter().find_map(earlier) {
                self.waiting.entry(wildcard).or_default().insert(pattern);
                return;
            }
            sends.pop_front();
            receives.pop_first();
            reduce_load(&mut self.loads, pattern.mailbox, 2);
            let [send, receive] = [send, receive].map(|key| self.ends.remove(&key).expect("it waits"));
            self.results.push(Paired::Both(Message { send, receive }));
        }
        if sends.is_empty() && receives.is_empty() {
            self.channels.remove(&pattern);
        }
    }

    /// Pairs nothing more in a mailbox.
    fn give_up(&mut self, mailbox: Mailbox) {
        self.untraceable.insert(mailbox);
        self.loads.remove(&mailbox);
        self.channels.retain(|pattern, _| pattern.mailbox != mailbox);
        self.wildcards.retain(|(pattern, _)| pattern.mailbox != mailbox);
        let ends = self.ends.extract_if(|_, end| end.pattern().mailbox == mailbox);
        self.results.extend(ends.map(|(_, end)| Paired::Alone(end, Unpaired::Untraceable)));
        self.waiting.retain(|wildcard, _| self.ends.contains_key(wildcard));
    }
}
