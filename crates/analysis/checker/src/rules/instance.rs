//! The calls that make up one collective must agree in kind, root, operation, counts and types.

use std::fmt::Display;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use tutti_journal::{At, Blocks, Collective, Comm, ProcessId, Root};

use super::signatures::{Mismatch, compare};
use crate::Kind;
use crate::context::Context;
use crate::elements::Elements;
use crate::findings::Note;
use crate::replay::Latch;

/// One collective: the nth call of each member.
pub struct Instance {
    pub number: u64,
    pub parts: Vec<Part>,
    pub latch: Rc<Latch>,
    /// How many of the calls may still fail.
    pub running: usize,
    /// How many have. The library has then told the program.
    pub failed: usize,
}

pub struct Part {
    process: usize,
    id: ProcessId,
    at: At,
    pub comm: Rc<Comm>,
    root: Option<Root>,
    operation: Option<String>,
    send: Blocks<Elements>,
    receive: Blocks<Elements>,
}

impl Instance {
    /// Gives whether the members are still in step.
    pub fn check(&mut self, cx: &mut Context) -> bool {
        // A rank whose call has failed may or may not try again, so only a failure of all leaves them in step.
        if self.failed > 0 {
            return self.failed == self.parts[0].comm.total_size();
        }
        self.parts.sort_by_key(|part| cx.all[part.process].job_and_rank());
        let kind = |part: &Part| (part.at.routine.row(), part.at.routine.form());
        if let Some(parts) = self.disagreement(|part| Some(kind(part))) {
            let summary = "ranks call different collectives, or call them in a different order";
            cx.report(Kind::Collective, summary, parts.map(|part| part.note("is its next collective")));
            return false;
        }
        if let Some(parts) = self.root_disagreement() {
            let notes = parts.map(|part| match part.root {
                Some(Root::Rank(root)) => part.note(format_args!("has root {root}")),
                Some(Root::Here) => part.note("has root MPI_ROOT"),
                _ => part.note("has root MPI_PROC_NULL"),
            });
            cx.report(Kind::Collective, "the ranks of a collective disagree on its root", notes);
            return true;
        }
        if let Some(parts) = self.disagreement(|part| part.operation.as_deref()) {
            let notes = parts.map(|part| {
                part.note(format_args!("applies {}", part.operation.as_deref().unwrap_or_default()))
            });
            cx.report(Kind::Collective, "the ranks of a reduction disagree on its operation", notes);
        }
        self.check_data(cx);
        true
    }

    /// Gives whether any member is absent.
    pub fn check_absence(&self, cx: &mut Context) -> bool {
        let (first, present) = (&self.parts[0], FxHashSet::from_iter(self.parts.iter().map(|part| part.id)));
        let mut absent = first.comm.all_members().filter(|id| !present.contains(id));
        if let Some((process, at)) =
            absent.find_map(|id| cx.finalize(id)).filter(|_| !cx.is_broken(&first.comm))
        {
            let notes = [first.note("is called"), Note::new(process, at, "is reached without that call")];
            cx.report(Kind::Collective, "a rank never calls a collective that another does", notes);
        }
        present.len() < first.comm.total_size()
    }

    fn disagreement<'a, T: PartialEq>(
        &'a self,
        view: impl Fn(&'a Part) -> Option<T>,
    ) -> Option<[&'a Part; 2]> {
        let mut views = self.parts.iter().filter_map(|part| Some((part, view(part)?)));
        let (first, expected) = views.next()?;
        views.find(|(_, view)| *view != expected).map(|(other, _)| [first, other])
    }

    fn root_disagreement(&self) -> Option<[&Part; 2]> {
        self.disagreement(Part::root).or_else(|| {
            // Only the others in the root's group may pass `MPI_PROC_NULL`.
            let (first, root) = self.parts.iter().find_map(|part| Some((part, part.root()?)))?;
            let is_beside_root =
                |part: &Part| part.id != root && part.shares_group(first) == (first.id == root);
            let other =
                self.parts.iter().find(|part| part.root == Some(Root::ProcNull) && !is_beside_root(part))?;
            Some([first, other])
        })
    }

    fn check_data(&self, cx: &mut Context) {
        let (own, other): (Vec<_>, Vec<_>) =
            self.parts.iter().partition(|part| part.shares_group(&self.parts[0]));
        let found = match self.parts[0].comm.remote {
            None => mismatch(&own, &own),
            Some(_) => mismatch(&own, &other).or_else(|| mismatch(&other, &own)),
        };
        let Some(([(sender, sent), (receiver, received)], mismatch)) = found else { return };
        let (kind, summary, more) = match mismatch {
            Mismatch::Type(more) => (Kind::Signature, "the ranks of a collective differ in type", more),
            _ => (Kind::Collective, "the ranks of a collective disagree on a count", Default::default()),
        };
        let [mut given, mut taken] = [
            sender.note(format_args!("gives {sent} to rank {}", receiver.comm.rank)),
            receiver.note(format_args!("takes {received} from rank {}", sender.comm.rank)),
        ];
        given.detail += &more[0];
        taken.detail += &more[1];
        cx.report(kind, summary, [given, taken]);
    }
}

/// A block, as its sender and its receiver describe it.
type Exchange<'a> = [(&'a Part, &'a Elements); 2];

/// The first block between two groups that the two sides describe differently.
fn mismatch<'a>(senders: &[&'a Part], receivers: &[&'a Part]) -> Option<(Exchange<'a>, Mismatch)> {
    let by_rank = |parts: &[&'a Part]| FxHashMap::from_iter(parts.iter().map(|&part| (part.comm.rank, part)));
    let (sender_of, receiver_of) = (by_rank(senders), by_rank(receivers));
    let check = |exchange: Exchange<'a>| Some((exchange, compare(exchange[0].1, exchange[1].1)?));

    // Ranks that have the same block for all need only be compared with one of the other side.
    let alike_senders = || senders.iter().filter_map(|&part| Some((part, part.send.same()?)));
    let alike_receivers = || receivers.iter().filter_map(|&part| Some((part, part.receive.same()?)));
    let alike =
        alike_senders().next().zip(alike_receivers().next()).into_iter().flat_map(|(sender, receiver)| {
            alike_receivers()
                .map(move |receiver| [sender, receiver])
                .chain(alike_senders().map(move |sender| [sender, receiver]))
        });
    let given = senders.iter().flat_map(|&sender| {
        let receiver_of = &receiver_of;
        edges(&sender.send).filter_map(move |(rank, edge, sent)| {
            let receiver = *receiver_of.get(&rank)?;
            Some([(sender, sent), (receiver, block(&receiver.receive, sender.comm.rank, edge)?)])
        })
    });
    let taken = receivers.iter().flat_map(|&receiver| {
        let sender_of = &sender_of;
        edges(&receiver.receive).filter_map(move |(rank, _, received)| {
            let sender = *sender_of.get(&rank)?;
            Some([(sender, sender.send.same()?), (receiver, received)])
        })
    });
    alike.chain(given).chain(taken).find_map(check)
}

impl Part {
    pub fn new(cx: &Context, process: usize, collective: &Collective) -> Self {
        let typed = |blocks: &Blocks| blocks.map(|data| cx.elements(process, data));
        Self {
            process,
            id: cx.all[process].id,
            at: collective.at,
            comm: cx.all[process].comm(collective.comm).clone(),
            root: collective.root,
            operation: collective.operation.clone(),
            send: typed(&collective.send),
            receive: typed(&collective.receive),
        }
    }

    /// The process that it takes for the root.
    fn root(&self) -> Option<ProcessId> {
        match self.root? {
            Root::Rank(rank) => (rank < self.comm.peers().size()).then(|| self.comm.peers().get(rank)),
            Root::Here => Some(self.id),
            Root::ProcNull => None,
        }
    }

    /// Whether both are in the same group.
    fn shares_group(&self, other: &Self) -> bool {
        self.comm.local.get(0) == other.comm.local.get(0)
    }

    pub fn note(&self, detail: impl Display) -> Note {
        Note::new(self.process, self.at, format_args!("{detail} on {}", self.comm))
    }
}

/// Each listed block, with its rank and its position among the blocks of that rank.
fn edges(blocks: &Blocks<Elements>) -> impl Iterator<Item = (u32, usize, &Elements)> {
    let by_rank = blocks.listed().chunk_by(|block, next| block.0 == next.0);
    by_rank.flat_map(|edges| edges.iter().enumerate().map(|(edge, (rank, it))| (*rank, edge, it)))
}

fn block(blocks: &Blocks<Elements>, rank: u32, edge: usize) -> Option<&Elements> {
    let Blocks::Each(blocks) = blocks else { return blocks.same() };
    let (found, elements) = blocks.get(blocks.partition_point(|block| block.0 < rank) + edge)?;
    (*found == rank).then_some(elements)
}
