//! A waiting rank's answer when a report is due: from the engine's peers and contexts back to ranks and names.

use std::ops::ControlFlow;

use tutti_deadlock::{Kind, Label, Message, Need, Object, Snapshot, Span, Wait};
use tutti_engine::{Context, OpId, Pattern, Schedule, Transfer};
use tutti_site::{Place, Site, has_python, python_place, python_stack, users_line_in_script};
use tutti_transport::Peer;

use crate::comm::FINAL_TAG;
use crate::{Comm, Group, Process, lock};

/// The most needs of one call, and unmatched messages of one rank, that are listed.
const LISTED: usize = 16;

/// The most spans in a list of a collective's members.
const SPANS: usize = 512;

/// How far up the stack a source line is looked for.
const FRAMES: usize = 24;

/// What only the layer that gives out handles knows.
pub trait Handles {
    /// The MPI function whose code starts at an address.
    fn routine_at(&self, address: usize) -> Option<&'static str>;

    /// Visits each communicator that has a handle, or belongs to a window or file that has one.
    fn visit(&self, visit: &mut dyn FnMut(&Comm, &dyn Fn() -> Label));

    /// The context of each window in which this process holds a lock or has asked for one, and whose memory that is.
    fn locks(&self) -> Vec<(Context, Peer)>;
}

/// What a wait is for. It is asked only when a report is due.
pub enum Awaited {
    /// Any of the engines' transfers.
    Anything,
    /// An operation of the main engine.
    Op(OpId),
    /// A transfer in a shard.
    Transfer(Transfer),
    /// A message, from this peer if that is known, for which no receive is posted.
    Message(Option<Peer>, Pattern),
    /// Something that the engine does not know of.
    #[expect(missing_docs)]
    Other { kind: Kind, peers: Vec<Peer>, context: Option<Context>, tag: Option<u32> },
}

impl Awaited {
    /// What involves no object and no peer.
    pub(crate) fn plain(kind: Kind) -> Vec<Self> {
        vec![Self::Other { kind, peers: Vec::new(), context: None, tag: None }]
    }

    /// The other members' part in a collective, whichever of them its plan needs next.
    pub(crate) fn collective(schedule: &Schedule) -> Self {
        let (context, tag) = (Some(schedule.team.local.1), Some(schedule.tag));
        Self::Other { kind: Kind::Collective, peers: Vec::new(), context, tag }
    }
}

impl Process {
    fn spans(&self, peers: impl IntoIterator<Item = Peer>) -> Vec<Span> {
        Span::cover(peers.into_iter().map(|peer| self.name_of(peer)))
    }

    fn visit_comms(&self, mut visit: impl FnMut(&Comm, &dyn Fn() -> Label)) {
        self.deadlock.handles.get().inspect(|handles| handles.visit(&mut visit));
    }

    /// Another thread that is in MPI may keep Python's lock until this one has gone on, so then that is not awaited for long.
    fn script_place(&self) -> Option<Place> {
        if self.is_simulated {
            return python_place();
        }
        if !lock::is_shared() {
            return lock::unlocked(python_place);
        }
        let thread = lock::thread_id();
        has_python().then(|| users_line_in_script(&lock::unlocked(|| python_stack(thread))))?
    }

    /// The MPI function that this thread is in.
    pub(super) fn waiting_call(&self) -> Option<&'static str> {
        let mut call = None;
        tutti_site::walk(|frame| {
            call = self.deadlock.handles.get().and_then(|handles| handles.routine_at(frame.function));
            if call.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        call
    }

    /// Call this on the thread that waits. It may release the lock.
    pub(super) fn describe_wait(&self, awaited: &[Awaited]) -> Wait {
        let (mut transfers, mut needs) = (Vec::new(), Vec::new());
        for awaited in awaited {
            match *awaited {
                Awaited::Anything => transfers.extend(self.engines(|engine| engine.transfers()).flatten()),
                Awaited::Transfer(transfer) => transfers.push(transfer),
                Awaited::Op(op) => transfers.extend(self.engine().transfers_of(op)),
                Awaited::Message(peer, pattern) => {
                    transfers.push(Transfer {
                        sent: None,
                        peer,
                        pattern: Some(pattern),
                        is_collective: false,
                    });
                }
                Awaited::Other { kind, ref peers, context, tag } => {
                    needs.push(self.need(kind, peers, context, tag))
                }
            }
        }
        let label = |transfer: &Transfer| transfer.pattern.map(|it| (it.context(), it.tag()));
        let is_one_collective =
            |one: &Transfer, next: &Transfer| one.is_collective && label(one) == label(next);
        let mut lacks = transfers.chunk_by(is_one_collective);
        needs.extend(lacks.by_ref().take(LISTED).map(|transfers| self.need_of(transfers)));
        Wait {
            call: self.waiting_call().map(String::from),
            call_stack: Site::with_depth(FRAMES).call_stack(),
            place: self.script_place().unwrap_or_default(),
            needs,
            more_needs: lacks.count(),
            polls: false,
        }
    }

    /// One transfer, or the steps of one collective.
    fn need_of(&self, transfers: &[Transfer]) -> Need {
        let Transfer { sent, pattern, is_collective, .. } = transfers[0];
        let mut peers: Vec<Peer> = transfers.iter().filter_map(|transfer| transfer.peer).collect();
        peers.sort_unstable();
        peers.dedup();
        let tag = pattern.and_then(|pattern| pattern.tag());
        let kind = match sent {
            _ if is_collective && tag == Some(FINAL_TAG) => Kind::Finalize,
            _ if is_collective => Kind::Collective,
            Some(_) => Kind::Receive,
            None => Kind::Message,
        };
        let need = self.need(kind, &peers, pattern.map(|pattern| pattern.context()), tag);
        // With no object, a tag may be the library's own.
        let tag = tag.filter(|_| need.object.is_some());
        Need { tag, bytes: sent.filter(|_| kind == Kind::Receive), ..need }
    }

    fn need(&self, kind: Kind, peers: &[Peer], context: Option<Context>, tag: Option<u32>) -> Need {
        let (members, spans) = (Vec::new(), self.spans(peers.iter().copied()));
        let mut need = Need { kind, peers: spans, rank: None, tag, object: None, bytes: None, members };
        if kind == Kind::Finalize {
            return Need { members: self.spans((0..self.size).map(Peer)), ..need };
        }
        // A parent stands in for its latest child only until the child itself is visited.
        let mut is_settled = false;
        self.visit_comms(|comm, label| {
            let Some(owner) = context.and_then(|context| comm.owner_of(context)).filter(|_| !is_settled)
            else {
                return;
            };
            is_settled = owner == comm.context();
            need.object = Some(Object { context: owner.0, label: label() });
            if kind == Kind::Collective {
                let groups = [Some(&comm.group), comm.remote.as_ref()];
                need.members = self.spans(groups.into_iter().flatten().flat_map(|group| Group::peers(group)));
            } else if let [peer] = *peers {
                need.rank = comm.remote.as_ref().unwrap_or(&comm.group).rank_of(peer);
            }
        });
        if need.members.len() > SPANS {
            need.members.clear();
        }
        need
    }

    pub(super) fn snapshot(&self, waits: Vec<Wait>, free_threads: u32) -> Snapshot {
        let (mut labels, mut next_collectives) = (rustc_hash::FxHashMap::default(), Vec::new());
        self.visit_comms(|comm, label| {
            labels.insert(comm.context(), label());
            next_collectives.push((comm.context().0, comm.collectives.next_tags()));
        });
        let arrivals = self.engines(|engine| {
            Vec::from_iter(engine.unmatched().map(|(from, it)| (from, it.envelope(), it.size())))
        });
        let messages = arrivals.flatten().filter_map(|(from, envelope, bytes)| {
            let context = envelope.context.in_shard(0);
            let label @ Label::Communicator(_) = labels.get(&context)?.clone() else { return None };
            let object = Object { context: context.0, label };
            Some(Message { from: self.spans([from])[0], tag: envelope.tag, object, bytes })
        });
        let mut unmatched: Vec<Message> = messages.collect();
        let unmatched_count = unmatched.len();
        unmatched.sort_by_cached_key(|message| {
            let mismatches =
                waits.iter().flat_map(|wait| &wait.needs).filter_map(|need| need.mismatches(message));
            mismatches.map(|ways| ways.into_iter().filter(|&differs| differs).count()).min()
        });
        unmatched.truncate(LISTED);
        let locks = self.deadlock.handles.get().into_iter().flat_map(|handles| handles.locks());
        let is_awaited = |&(context, target): &(u64, Span)| {
            let mut needs = waits.iter().flat_map(|wait| &wait.needs).filter(|need| need.kind == Kind::Lock);
            needs.any(|need| {
                need.peers == [target] && need.object.as_ref().is_some_and(|it| it.context == context)
            })
        };
        let locks = locks.map(|(context, target)| (context.0, self.spans([target])[0]));
        let locks = locks.filter(|lock| !is_awaited(lock)).collect();
        Snapshot {
            job: self.name_of(self.me()).0,
            waits,
            free_threads,
            unmatched,
            unmatched_count,
            next_collectives,
            locks,
            standstill: None,
            has_timer: false,
        }
    }
}
