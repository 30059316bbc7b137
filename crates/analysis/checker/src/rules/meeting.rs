//! The calls that make up one collective must agree in kind, root, operation, counts and types.

use std::fmt::Display;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use tutti_journal::{At, Blocks, Collective, Comm, ProcessId, Root};

use super::signatures::{Mismatch, compare};
use crate::Kind;
use crate::context::Context;
use crate::elements::Elements;
use crate::findings::Witness;
use crate::replay::Gate;

/// The nth call of each member.
pub struct Meeting {
    pub number: u64,
    pub parts: Vec<Part>,
    pub gate: Rc<Gate>,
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
    send: Share,
    receive: Share,
}

/// [`Blocks`], with their types.
enum Share {
    Same(Elements),
    Each(Vec<(u32, Elements)>),
}

impl Meeting {
    /// Gives whether the members are still in step.
    pub fn judge(&mut self, cx: &mut Context) -> bool {
        // A rank whose call has failed may or may not try again, so only a failure of all leaves them in step.
        if self.failed > 0 {
            return self.failed == self.parts[0].comm.population();
        }
        self.parts.sort_by_key(|part| (cx.all[part.process].job, part.id.rank));
        let kind = |part: &Part| (part.at.routine.row(), part.at.routine.form());
        if let Some(parts) = self.disagreement(|part| Some(kind(part))) {
            let summary = "ranks call different collectives, or call them in a different order";
            cx.report(Kind::Collective, summary, parts.map(|part| part.witness("is its next collective")));
            return false;
        }
        if let Some(parts) = self.root_disagreement() {
            let witnesses = parts.map(|part| match part.root {
                Some(Root::Rank(root)) => part.witness(format_args!("has root {root}")),
                Some(Root::Here) => part.witness("has root MPI_ROOT"),
                _ => part.witness("has root MPI_PROC_NULL"),
            });
            cx.report(Kind::Collective, "the ranks of a collective disagree on its root", witnesses);
            return true;
        }
        if let Some(parts) = self.disagreement(|part| part.operation.as_deref()) {
            let witnesses = parts.map(|part| {
                part.witness(format_args!("applies {}", part.operation.as_deref().unwrap_or_default()))
            });
            cx.report(Kind::Collective, "the ranks of a reduction disagree on its operation", witnesses);
        }
        self.judge_data(cx);
        true
    }

    /// Gives whether any member is absent.
    pub fn judge_absence(&self, cx: &mut Context) -> bool {
        let (first, present) = (&self.parts[0], FxHashSet::from_iter(self.parts.iter().map(|part| part.id)));
        let mut absent = first.comm.everyone().filter(|id| !present.contains(id));
        if let Some((process, at)) = absent.find_map(|id| cx.finalize(id)) {
            let witnesses =
                [first.witness("is called"), Witness::new(process, at, "is reached without that call")];
            cx.report(Kind::Collective, "a rank never calls a collective that another does", witnesses);
        }
        present.len() < first.comm.population()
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
            // Only the root's fellows may stand by.
            let (first, root) = self.parts.iter().find_map(|part| Some((part, part.root()?)))?;
            let is_fellow = |part: &Part| part.id != root && part.is_beside(first) == (first.id == root);
            let other =
                self.parts.iter().find(|part| part.root == Some(Root::ProcNull) && !is_fellow(part))?;
            Some([first, other])
        })
    }

    fn judge_data(&self, cx: &mut Context) {
        let (own, other): (Vec<_>, Vec<_>) =
            self.parts.iter().partition(|part| part.is_beside(&self.parts[0]));
        let found = match self.parts[0].comm.remote {
            None => mismatch(&own, &own),
            Some(_) => mismatch(&own, &other).or_else(|| mismatch(&other, &own)),
        };
        let Some(([(giver, sent), (taker, received)], mismatch)) = found else { return };
        let (kind, summary, more) = match mismatch {
            Mismatch::Type(more) => (Kind::Signature, "the ranks of a collective differ in type", more),
            _ => (Kind::Collective, "the ranks of a collective disagree on a count", Default::default()),
        };
        let [mut given, mut taken] = [
            giver.witness(format_args!("gives {sent} to rank {}", taker.comm.rank)),
            taker.witness(format_args!("takes {received} from rank {}", giver.comm.rank)),
        ];
        given.detail += &more[0];
        taken.detail += &more[1];
        cx.report(kind, summary, [given, taken]);
    }
}

/// A block, as its giver and its taker describe it.
type Exchange<'a> = [(&'a Part, &'a Elements); 2];

/// The first block between two groups that the two sides describe differently.
fn mismatch<'a>(givers: &[&'a Part], takers: &[&'a Part]) -> Option<(Exchange<'a>, Mismatch)> {
    let by_rank = |parts: &[&'a Part]| FxHashMap::from_iter(parts.iter().map(|&part| (part.comm.rank, part)));
    let (giver_of, taker_of) = (by_rank(givers), by_rank(takers));
    let judge = |exchange: Exchange<'a>| Some((exchange, compare(exchange[0].1, exchange[1].1)?));

    // Of those who have the same block for all, each need only be compared with one of the other side.
    let alike_givers = || givers.iter().filter_map(|&part| Some((part, part.send.same()?)));
    let alike_takers = || takers.iter().filter_map(|&part| Some((part, part.receive.same()?)));
    let alike = alike_givers().next().zip(alike_takers().next()).into_iter().flat_map(|(giver, taker)| {
        alike_takers().map(move |taker| [giver, taker]).chain(alike_givers().map(move |giver| [giver, taker]))
    });
    let given = givers.iter().flat_map(|&giver| {
        let taker_of = &taker_of;
        giver.send.listed().filter_map(move |(rank, edge, sent)| {
            let taker = *taker_of.get(&rank)?;
            Some([(giver, sent), (taker, taker.receive.block(giver.comm.rank, edge)?)])
        })
    });
    let taken = takers.iter().flat_map(|&taker| {
        let giver_of = &giver_of;
        taker.receive.listed().filter_map(move |(rank, _, received)| {
            let giver = *giver_of.get(&rank)?;
            Some([(giver, giver.send.same()?), (taker, received)])
        })
    });
    alike.chain(given).chain(taken).find_map(judge)
}

impl Part {
    pub fn new(cx: &Context, process: usize, collective: &Collective) -> Self {
        let share = |blocks: &Blocks| match blocks {
            Blocks::None => Share::Each(Vec::new()),
            Blocks::Same(data) => Share::Same(cx.elements(process, data)),
            Blocks::Each(blocks) => {
                Share::Each(blocks.iter().map(|(rank, data)| (*rank, cx.elements(process, data))).collect())
            }
        };
        Self {
            process,
            id: cx.all[process].id,
            at: collective.at,
            comm: cx.all[process].comm(collective.comm).clone(),
            root: collective.root,
            operation: collective.operation.clone(),
            send: share(&collective.send),
            receive: share(&collective.receive),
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
    fn is_beside(&self, other: &Self) -> bool {
        self.comm.local.get(0) == other.comm.local.get(0)
    }

    pub fn witness(&self, detail: impl Display) -> Witness {
        Witness::new(self.process, self.at, format_args!("{detail} on {}", self.comm))
    }
}

impl Share {
    fn same(&self) -> Option<&Elements> {
        if let Self::Same(elements) = self { Some(elements) } else { None }
    }

    /// Each block, with its rank and its place among those of that rank.
    fn listed(&self) -> impl Iterator<Item = (u32, usize, &Elements)> {
        let blocks = if let Self::Each(blocks) = self { &blocks[..] } else { &[] };
        let by_rank = blocks.chunk_by(|block, next| block.0 == next.0);
        by_rank.flat_map(|edges| edges.iter().enumerate().map(|(edge, (rank, it))| (*rank, edge, it)))
    }

    fn block(&self, rank: u32, edge: usize) -> Option<&Elements> {
        let Self::Each(blocks) = self else { return self.same() };
        let (found, elements) = blocks.get(blocks.partition_point(|block| block.0 < rank) + edge)?;
        (*found == rank).then_some(elements)
    }
}
