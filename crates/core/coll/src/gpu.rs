//! Long collectives whose buffers all lie on GPUs.
//!
//! A rank knows only where its own buffers lie. So each call that is long enough starts with a vote, and takes its ordinary
//! plan unless all ranks' do lie on GPUs.

use std::rc::Rc;

use crate::span::Blocks;
use crate::{Collective, Plan, Reduction, Root, Shape, Span};

/// From this length of a vector or a block on, the vote costs a call in the host's memory about 1%.
const SHORTEST: usize = 256 << 10;

/// Between hosts, a vote also needs a whole buffer of this length.
const SHORTEST_BETWEEN_HOSTS: usize = 4 << 20;

/// A kernel has a parameter for each rank's input and output.
const MOST_MAPPED: u32 = 128;

/// One rank's part in such a collective.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GpuPlan {
    /// In a broadcast, the root's vote goes first. If that is against, the others need not vote, so the root need not wait.
    pub root_vote: Option<Rc<Plan>>,
    /// The maximum, in place, of [`Self::VOTE_WORDS`] integers of 64 bits. It has no steps if each rank can decide alone.
    pub vote: Rc<Plan>,
    /// What follows if nobody is against.
    pub method: Method,
    /// What this rank gives, end to end.
    pub input: Vec<Span>,
    /// What it gets, end to end.
    pub output: Vec<Span>,
    /// Whether [tasks](Self::tasks) need a copy of the input, since they would overwrite it too soon.
    pub needs_copy: bool,
    /// A length that all ranks pass alike in a correct program.
    pub agreed_len: usize,
    pub(crate) collective: Collective,
}

/// How the bytes of such a collective move.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Method {
    /// On one host, by [tasks](GpuPlan::tasks). The plan is an allgather in place, in which the ranks tell each other where their
    /// buffers are.
    Mapped(Rc<Plan>),
    /// By a plan that has no step in slots and reduces nothing from the wire, so that the CPU need touch no data.
    Messages(Rc<Plan>),
}

/// The blocks of a collective whose ranks each give or get one.
pub(crate) fn blocks(collective: &Collective) -> Option<Blocks> {
    use Collective::*;
    match *collective {
        Allgather { receive, .. } | Alltoall { receive, .. } | ReduceScatterBlock { receive, .. } => {
            Some(Blocks::Equal(receive))
        }
        Allgatherv { ref receive, .. } | ReduceScatter { ref receive, .. } => {
            Some(Blocks::of_lengths(receive))
        }
        _ => None,
    }
}

/// The plan that reduces nothing from the wire, which changes no message.
fn unfused(shape: &Shape, mut collective: Collective) -> Plan {
    use Collective::*;
    if let Reduce { reduction, .. }
    | Allreduce { reduction, .. }
    | ReduceScatterBlock { reduction, .. }
    | ReduceScatter { reduction, .. }
    | Scan { reduction, .. }
    | Exscan { reduction, .. } = &mut collective
    {
        reduction.fusable = false;
    }
    crate::plan(shape, &collective)
}

impl GpuPlan {
    /// How many integers a vote has.
    pub const VOTE_WORDS: usize = 3;

    /// The plan, if the call has one. All ranks agree on that. Each describes its buffers in `card_len` bytes.
    pub fn new(shape: &Shape, collective: &Collective, card_len: usize) -> Option<Self> {
        use Collective::*;
        let (rank, size, agreed_len) = (shape.rank, shape.size, collective.agreed_len(shape));
        let is_list = matches!(collective, Allgatherv { .. } | ReduceScatter { .. });
        let is_long = agreed_len / if is_list { size as usize } else { 1 } >= SHORTEST;
        if !is_long || size == 1 || shape.remote_size.is_some() {
            return None;
        }
        let (whole, own) = match blocks(collective) {
            Some(blocks) => (blocks.start(size), blocks.of(rank)),
            None => (agreed_len, 0..agreed_len),
        };
        // Two ranks of a host use no slots, so their ordinary plan will do, and each can decide alone where to run it. If
        // both reduce or copy much, the tasks of one worker are worth a vote.
        let is_symmetric = matches!(
            collective,
            Allreduce { .. } | ReduceScatterBlock { .. } | ReduceScatter { .. } | Alltoall { .. }
        );
        let decides_alone =
            shape.hosts.as_ref().map_or(size == 2 && !is_symmetric, |hosts| hosts.greatest_size() <= 2);
        if shape.hosts.is_some() && !decides_alone && whole < SHORTEST_BETWEEN_HOSTS {
            return None;
        }
        let (vector, me) = (Span::receive(0, whole), Root::Rank(rank));
        let only = |exists: bool, span| Vec::from_iter(exists.then_some(span));
        let (input, output, needs_copy) = match *collective {
            Bcast { root, .. } => (only(root == me, vector), only(root != me, vector), false),
            Reduce { root, in_place, .. } => {
                (vec![Span::input(whole, in_place)], only(root == me, vector), false)
            }
            Allreduce { in_place, .. } => (vec![Span::input(whole, in_place)], vec![vector], false),
            Scan { in_place, .. } | Alltoall { in_place, .. } => {
                (vec![Span::input(whole, in_place)], vec![vector], in_place)
            }
            Exscan { in_place, .. } => (vec![Span::input(whole, in_place)], only(rank > 0, vector), in_place),
            ReduceScatterBlock { in_place, .. } | ReduceScatter { in_place, .. } => {
                (vec![Span::input(whole, in_place)], vec![Span::receive(0, own.len())], in_place)
            }
            Allgather { in_place, .. } => (
                vec![if in_place { vector.part(own) } else { Span::send(0, own.len()) }],
                vec![vector],
                false,
            ),
            Allgatherv { ref receive, in_place, .. } => {
                let output: Vec<_> =
                    (0..).zip(receive).map(|(rank, &len)| Span::receive(rank, len)).collect();
                (vec![if in_place { output[rank as usize] } else { Span::send(0, own.len()) }], output, false)
            }
            _ => return None,
        };
        // These take the place of the ordinary plan, so ranks whose lengths differ notice that as they would there.
        let plan = |it| Rc::new(Plan { agreed_len, ..crate::plan(shape, &it) });
        let reduction = Reduction { unit: size_of::<i64>(), commutative: true, exact: true, fusable: true };
        let len = Self::VOTE_WORDS * reduction.unit;
        let root_vote = match *collective {
            Bcast { root, .. } if !decides_alone => Some(plan(Bcast { root, len })),
            _ => None,
        };
        let vote =
            if decides_alone { Rc::default() } else { plan(Allreduce { len, reduction, in_place: true }) };
        let method = if decides_alone {
            Method::Messages(
                Some(unfused(shape, collective.clone())).filter(|plan| plan.parts.is_empty())?.into(),
            )
        } else if shape.hosts.is_none() && size <= MOST_MAPPED {
            Method::Mapped(plan(Allgather { send: 0, receive: card_len, in_place: true }))
        } else {
            Method::Messages(unfused(&Shape { slots: None, ..shape.clone() }, collective.clone()).into())
        };
        let [input, output] =
            [input, output].map(|spans| spans.into_iter().filter(|span| span.len > 0).collect());
        Some(Self {
            root_vote,
            vote,
            method,
            input,
            output,
            needs_copy,
            agreed_len,
            collective: collective.clone(),
        })
    }

    /// The plans that it holds.
    pub fn plans(&self) -> impl Iterator<Item = &Rc<Plan>> {
        let (Method::Mapped(plan) | Method::Messages(plan)) = &self.method;
        self.root_vote.iter().chain([&self.vote, plan])
    }

    /// Whether this rank's lengths agree with one another. If not, the ordinary plan reports that.
    pub fn is_consistent(&self) -> bool {
        use Collective::*;
        match self.collective {
            Allgather { send, in_place: false, .. } | Allgatherv { send, in_place: false, .. } => {
                send == self.input.first().map_or(0, |span| span.len)
            }
            Alltoall { send, receive, in_place: false } => send == receive,
            _ => true,
        }
    }
}
