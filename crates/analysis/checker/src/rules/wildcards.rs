//! A receive from any source could have matched another sender, if a later receive got a message that fits it and that
//! could have been sent before it completed.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use tutti_journal::At;

use crate::Kind;
use crate::context::Context;
use crate::findings::Note;
use crate::replay::{Finish, Operation, Role, VectorClock};

/// With how many of a process's wildcards each message is compared, of the pending and of the completed.
const MAX_COMPARED: usize = 64;

struct Pending {
    receive: Rc<Operation>,
    /// Sends of different ranks that fit it, but that later receives have got. At most one is of its own sender.
    others: Vec<Rc<Operation>>,
}

struct Completed {
    receive: Rc<Operation>,
    send: Rc<Operation>,
    tick: u64,
    time: u64,
}

#[derive(Default)]
struct Mailbox {
    pending: BTreeMap<u64, Pending>,
    completed: VecDeque<Completed>,
}

/// By process.
#[derive(Default)]
pub struct Wildcards(FxHashMap<usize, Mailbox>);

/// For a receive from any source: the call that asked for that, which may be a probe, and the tag.
fn wildcard(receive: &Operation) -> Option<(At, Option<u32>)> {
    match receive.role {
        Role::Receive(envelope, None) if envelope.peer.is_none() => Some((receive.at, envelope.tag)),
        Role::Receive(_, Some(choice)) if choice.source.is_none() => Some((choice.at, choice.tag)),
        _ => None,
    }
}

fn accepts(receive: &Operation, send: &Operation) -> bool {
    let (Some((_, tag)), Role::Send(envelope)) = (wildcard(receive), send.role) else { return false };
    receive.comm.id() == send.comm.id() && (tag.is_none() || tag == envelope.tag)
}

fn report(cx: &mut Context, receive: &Operation, send: &Operation, other: &Operation) {
    let at = wildcard(receive).map_or(receive.at, |(at, _)| at);
    let notes = [
        Note::new(receive.process, at, format_args!("takes any source on {}", receive.comm)),
        Note::new(send.process, send.at, format_args!("sends {send}, and was matched")),
        Note::new(other.process, other.at, format_args!("sends {other}, and could have been")),
    ];
    cx.report(Kind::Wildcard, "a wildcard receive could have matched another sender", notes);
}

impl Wildcards {
    /// Whether a receive that a process has posted by now could match a send.
    pub fn could_take(&self, process: usize, send: &Operation) -> bool {
        self.0
            .get(&process)
            .is_some_and(|mailbox| mailbox.pending.values().any(|it| accepts(&it.receive, send)))
    }

    pub fn start(&mut self, receive: Rc<Operation>) {
        if wildcard(&receive).is_some() {
            let mailbox = self.0.entry(receive.process).or_default();
            mailbox.pending.insert(receive.op, Pending { receive, others: Vec::new() });
        }
    }

    pub fn finish(&mut self, cx: &mut Context, clock: &VectorClock, finish: &Finish) -> Option<()> {
        let receive = &finish.operation;
        let Mailbox { pending, completed } = self.0.get_mut(&receive.process)?;
        let own = pending.remove(&receive.op);
        let send = finish.partner().filter(|it| matches!(it.role, Role::Send(_)))?;
        let sent = send.latch.clock()?;

        completed.retain(|earlier| {
            let is_later =
                sent.follows(receive.process, earlier.tick) || sent.observed_until() >= Some(earlier.time);
            let is_other_sender = earlier.receive.op < receive.op && earlier.send.process != send.process;
            let has_raced = is_other_sender && !is_later && accepts(&earlier.receive, send);
            if has_raced {
                report(cx, &earlier.receive, &earlier.send, send);
            }
            !has_raced
        });
        for (_, Pending { receive, others }) in pending.range_mut(..receive.op).take(MAX_COMPARED) {
            if others.len() < 2
                && others.iter().all(|it| it.process != send.process)
                && accepts(receive, send)
            {
                others.push(send.clone());
            }
        }

        let Pending { receive, others } = own?;
        if let Some(other) = others.iter().find(|other| other.process != send.process) {
            report(cx, &receive, send, other);
        } else {
            completed.drain(..completed.len().saturating_sub(MAX_COMPARED - 1));
            let (tick, time) = (clock.now(), finish.completion.at.time);
            completed.push_back(Completed { receive, send: send.clone(), tick, time });
        }
        Some(())
    }
}
