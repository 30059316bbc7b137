//! What follows when a process of another job ends. If it died, whatever waits for it fails.

use std::rc::{Rc, Weak};

use rustc_hash::FxHashMap;
use tutti_error::{Error, Result, error};
use tutti_transport::{End, Peer, Transport};

use crate::link::Link;
use crate::op::{Receive, Send, Work};
use crate::{Context, Engine, OpId, Outcome, Pattern, Roster};

/// A program that only ever tests never sleeps, so one fruitless test in this many looks for ends.
const TESTS_PER_LOOK: u32 = 64;

#[derive(Default)]
pub struct Ends {
    any_lost: bool,
    /// Who can send in each context that reaches other jobs.
    senders: FxHashMap<Context, Weak<Roster>>,
    fruitless_tests: u32,
}

fn aborted() -> Error {
    error!(ProcAborted, "a process of a connected job has ended without finalizing MPI")
}

impl<T: Transport> Engine<T> {
    /// For as long as the result is kept, wildcard receives in a context fail once one of `senders` has died.
    pub fn watch(&mut self, context: Context, senders: Roster) -> Rc<Roster> {
        let (watched, senders) = (&mut self.ends.senders, Rc::new(senders));
        if watched.len() == watched.capacity() {
            watched.retain(|_, senders| senders.strong_count() > 0);
        }
        watched.insert(context, Rc::downgrade(&senders));
        senders
    }

    /// Fails if a message would have to come from a process that has died. `from` is as for a receive.
    #[inline]
    pub fn require_alive(&mut self, from: Option<Peer>, pattern: Pattern) -> Result {
        if self.ends.any_lost && self.is_hopeless(from, Some(pattern)) { Err(aborted()) } else { Ok(()) }
    }

    #[cold]
    fn is_hopeless(&mut self, peer: Option<Peer>, pattern: Option<Pattern>) -> bool {
        let mut is_lost = |peer| self.links.get(peer).is_some_and(|link| link.lost);
        match (peer, pattern.and_then(|pattern| self.ends.senders.get(&pattern.context)?.upgrade())) {
            (Some(peer), _) => is_lost(peer),
            (None, senders) => senders.is_some_and(|it| (0..it.size()).any(|rank| is_lost(it.peer(rank)))),
        }
    }

    #[inline]
    pub(crate) fn notice_ends_sometimes(&mut self) {
        self.ends.fruitless_tests = (self.ends.fruitless_tests + 1) % TESTS_PER_LOOK;
        if self.ends.fruitless_tests == 0 {
            self.notice_ends();
        }
    }

    /// Forgets peers that have ended, and fails the transfers with those that died. Returns whether anything
    /// has changed.
    #[cold]
    pub fn notice_ends(&mut self) -> bool {
        let ended = self.transport.take_ended();
        for &(peer, end) in &ended {
            // What it sent before it ended still counts.
            while self.transport.peek(peer).is_some() {
                self.drain(peer);
            }
            if end == End::Aborted {
                (self.link(peer).lost, self.link(peer).credit, self.ends.any_lost) = (true, 0, true);
            } else if !self.link(peer).backlogged {
                self.links.remove(peer);
            }
        }
        (self.ends.any_lost && self.fail_hopeless()) | !ended.is_empty()
    }

    fn fail_hopeless(&mut self) -> bool {
        let pending = self.ops.iter().filter(|(_, op)| op.pending > 0);
        let transfers = pending.filter_map(|(index, op)| match op.work {
            Work::Send(Send { to, .. }) => Some((OpId(index as u32), Some(to), None)),
            Work::Receive(Receive { from, pattern, .. }) => Some((OpId(index as u32), from, pattern)),
            Work::Run(_) => None,
        });
        let mut doomed: Vec<_> = transfers.collect();
        doomed.retain(|&(_, peer, pattern)| self.is_hopeless(peer, pattern));
        // No queue may refer to a transfer that is cut short.
        for &peer in doomed.iter().filter_map(|(_, peer, _)| peer.as_ref()).chain(&self.backlogged) {
            if let Some(link @ Link { lost: true, .. }) = self.links.get(peer) {
                *link = Link { lost: true, backlogged: link.backlogged, ..Link::default() };
            }
        }
        for &(transfer, _, pattern) in &doomed {
            if pattern.is_some() {
                self.unpost(transfer);
            }
            self.cut_short(transfer, Outcome { error: Some(aborted()), ..Outcome::default() });
        }
        !doomed.is_empty()
    }
}
