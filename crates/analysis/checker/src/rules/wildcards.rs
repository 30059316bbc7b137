//! A receive from any source could have matched another sender, if a later receive got a message that fits it and that
//! could have been sent before it completed.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use tutti_journal::At;

use crate::Kind;
use crate::context::Context;
use crate::findings::Witness;
use crate::replay::{Clock, Finish, Operation, Role};

/// With how many of a process's wildcards each message is compared, of the pending and of the completed.
const MAX_COMPARED: usize = 64;

struct Pending {
    receive: Rc<Operation>,
    /// Sends of different ranks that fit it, but that later receives have got. At most one is of its own sender.
    rivals: Vec<Rc<Operation>>,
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

fn report(cx: &mut Context, receive: &Operation, send: &Operation, rival: &Operation) {
    let at = wildcard(receive).map_or(receive.at, |(at, _)| at);
    let witnesses = [
        Witness::new(receive.process, at, format_args!("takes any source on {}", receive.comm)),
        Witness::new(send.process, send.at, format_args!("sends {send}, and was matched")),
        Witness::new(rival.process, rival.at, format_args!("sends {rival}, and could have been")),
    ];
    cx.report(Kind::Wildcard, "a wildcard receive could have matched another sender", witnesses);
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
            mailbox.pending.insert(receive.op, Pending { receive, rivals: Vec::new() });
        }
    }

    pub fn finish(&mut self, cx: &mut Context, clock: &Clock, finish: &Finish) -> Option<()> {
        let receive = &finish.operation;
        let Mailbox { pending, completed } = self.0.get_mut(&receive.process)?;
        let own = pending.remove(&receive.op);
        let send = finish.partner().filter(|it| matches!(it.role, Role::Send(_)))?;
        let sent = send.gate.clock()?;

        completed.retain(|earlier| {
            let is_later =
                sent.follows(receive.process, earlier.tick) || sent.hearsay() >= Some(earlier.time);
            let is_rival = earlier.receive.op < receive.op && earlier.send.process != send.process;
            let has_raced = is_rival && !is_later && accepts(&earlier.receive, send);
            if has_raced {
                report(cx, &earlier.receive, &earlier.send, send);
            }
            !has_raced
        });
        for (_, Pending { receive, rivals }) in pending.range_mut(..receive.op).take(MAX_COMPARED) {
            if rivals.len() < 2
                && rivals.iter().all(|it| it.process != send.process)
                && accepts(receive, send)
            {
                rivals.push(send.clone());
            }
        }

        let Pending { receive, rivals } = own?;
        if let Some(rival) = rivals.iter().find(|rival| rival.process != send.process) {
            report(cx, &receive, send, rival);
        } else {
            completed.drain(..completed.len().saturating_sub(MAX_COMPARED - 1));
            let (tick, time) = (clock.now(), finish.completion.at.time);
            completed.push_back(Completed { receive, send: send.clone(), tick, time });
        }
        Some(())
    }
}
