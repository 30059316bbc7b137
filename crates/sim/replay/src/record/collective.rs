//! Collectives, and the constructors that run them.

use std::rc::Rc;

use tutti_coll::Step;
use tutti_journal::routine::{Form, Row};
use tutti_journal::{Blocks, Collective, Root};

use super::comms::{Known, Tag};
use super::script::{For, Open, Request, id_attribute};
use super::transfer::Message;
use super::{OTHER_JOB, Writer};
use crate::trace::collective::{Kind, Line, ROOT_HERE, ROOT_NONE};
use crate::trace::datatype::Datatype;
use crate::trace::words::{Operation, Words};
use crate::trace::{Mode, Name};

const BYTE: usize = Datatype::BYTE.0;

/// What each rank gives in the allgather of a split: its color and its key.
const SPLIT_LEN: usize = 8;

/// The bounds that `MPI_Comm_split_type` first reduces: two integers for each level of the hardware.
const SPLIT_TYPE_BOUNDS: usize = 2 * tutti_topology::Level::ALL.len();

/// One rank's part in a call.
pub struct Described {
    known: Rc<Known>,
    /// Its rank in the communicator.
    rank: u32,
    /// The collectives that the call runs, with their arguments.
    parts: Vec<(Kind, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Course {
    Blocking,
    /// It blocks one thread, while another makes calls.
    Overlapped,
    Nonblocking,
}

/// The arguments of a call that moves data.
struct Arguments<'a> {
    call: &'a Collective,
    comm: &'a tutti_journal::Comm,
}

fn kind(row: Row) -> Option<Kind> {
    Some(match row {
        Row::Bcast => Kind::Bcast,
        Row::Gather => Kind::Gather,
        Row::Gatherv => Kind::Gatherv,
        Row::Scatter => Kind::Scatter,
        Row::Scatterv => Kind::Scatterv,
        Row::Allgather => Kind::Allgather,
        Row::Allgatherv => Kind::Allgatherv,
        Row::Alltoall => Kind::Alltoall,
        Row::Alltoallv | Row::Alltoallw => Kind::Alltoallv,
        Row::Reduce => Kind::Reduce,
        Row::Allreduce => Kind::Allreduce,
        Row::ReduceScatter | Row::ReduceScatterBlock => Kind::ReduceScatter,
        Row::Scan => Kind::Scan,
        Row::Exscan => Kind::Exscan,
        _ => return None,
    })
}

fn join(lens: impl Iterator<Item = u64>) -> String {
    Vec::from_iter(lens.map(|len| len.to_string())).join(" ")
}

impl Arguments<'_> {
    /// The bytes of a block, or of the other side's where this rank has no such buffer.
    fn block(side: &Blocks, other: &Blocks) -> u64 {
        side.same().or(other.same()).map_or(0, |data| data.bytes)
    }

    /// Those of each peer's block.
    fn blocks(&self, side: &Blocks) -> impl Iterator<Item = u64> {
        (0..self.comm.peers().size() as usize)
            .map(|peer| side.listed().get(peer).map_or(0, |(_, data)| data.bytes))
    }

    fn root(&self) -> String {
        match self.call.root {
            Some(Root::Rank(rank)) => rank.to_string(),
            Some(Root::Here) => ROOT_HERE.into(),
            Some(Root::ProcNull) | None => ROOT_NONE.into(),
        }
    }

    /// A datatype for a reduction with any attributes that it needs, and its size.
    fn element(&self) -> (String, u64) {
        let Collective { send, receive, operation, is_exact, .. } = self.call;
        let data = send.data().chain(receive.data()).find(|data| data.count > 0);
        let size = data.map_or(1, |data| data.bytes / data.count).max(1);
        let operation = match operation {
            _ if *is_exact => Operation::Exact,
            Some(name) if !name.starts_with("MPI_") => Operation::User,
            _ => Operation::Rounding,
        };
        match Datatype::like(size as usize, operation) {
            Some(datatype) => (datatype.0.to_string(), size),
            None => (format!("{BYTE} element={size} op={}", operation.name()), 1),
        }
    }

    fn text(&self, kind: Kind) -> String {
        let Collective { send, receive, in_place, .. } = self.call;
        let (sent, received, root) = (Self::block(send, receive), Self::block(receive, send), self.root());
        let (sends, receives) = (|| join(self.blocks(send)), || join(self.blocks(receive)));
        let text = match kind {
            Kind::Barrier => String::new(),
            Kind::Bcast => format!("{sent} {root} {BYTE}"),
            Kind::Gather | Kind::Scatter => format!("{sent} {received} {root} {BYTE} {BYTE}"),
            Kind::Gatherv => format!("{sent} {} {root} {BYTE} {BYTE}", receives()),
            Kind::Scatterv => format!("{} {received} {root} {BYTE} {BYTE}", sends()),
            Kind::Allgather | Kind::Alltoall => format!("{sent} {received} {BYTE} {BYTE}"),
            // SimGrid would take an attribute for a displacement.
            Kind::Allgatherv => return format!("{sent} {} {BYTE} {BYTE}", receives()),
            Kind::Alltoallv => {
                let [sent, received] = [send, receive].map(|side| self.blocks(side).sum::<u64>());
                format!("{sent} {} {received} {} {BYTE} {BYTE}", sends(), receives())
            }
            Kind::Reduce | Kind::Allreduce | Kind::Scan | Kind::Exscan | Kind::ReduceScatter => {
                let (datatype, size) = self.element();
                match kind {
                    Kind::Reduce => format!("{} 0 {root} {datatype}", sent / size),
                    Kind::ReduceScatter => {
                        format!("{} 0 {datatype}", join(self.scattered().map(|len| len / size)))
                    }
                    _ => format!("{} 0 {datatype}", sent / size),
                }
            }
        };
        text + if *in_place { " in-place=yes" } else { "" }
    }

    /// The bytes that each rank gets in a reduce-scatter. For an intercommunicator, only their sum is known.
    fn scattered(&self) -> impl Iterator<Item = u64> {
        let send = &self.call.send;
        (0..self.comm.local.size() as usize).map(move |rank| match send.same() {
            Some(_) if self.comm.remote.is_some() && rank > 0 => 0,
            Some(data) => data.bytes,
            None => send.listed()[rank].1.bytes,
        })
    }
}

impl Writer<'_> {
    pub(super) fn start_collective(&mut self, comm: &tutti_journal::Comm, call: &Collective) {
        let Some(known) = self.output.comms.find(comm) else { return self.invalidate(OTHER_JOB) };
        let form = call.at.routine.form();
        // Making a persistent collective takes no message.
        if form == Form::Persistent && call.starts.is_none() {
            return;
        }
        self.catch_up();
        let open = match self.parts(comm, call) {
            None => Open::Requests(self.start_neighbors(&known, comm.rank, call)),
            Some(parts) => {
                let described = Described { known, rank: comm.rank, parts };
                match form {
                    Form::Blocking => return self.script.held_collective = Some((call.op, described)),
                    _ => Open::Requests(self.write_parts(&described, Course::Nonblocking)),
                }
            }
        };
        self.script.open.insert(call.op, open);
    }

    /// The collectives that a call runs, or `None` if it is among neighbors.
    fn parts(&mut self, comm: &tutti_journal::Comm, call: &Collective) -> Option<Vec<(Kind, String)>> {
        use Row::*;
        let (routine, is_inter) = (call.at.routine, comm.remote.is_some());
        let split = || (Kind::Allgather, format!("{SPLIT_LEN} {SPLIT_LEN} {BYTE} {BYTE}"));
        let barrier = vec![(Kind::Barrier, String::new())];
        Some(match routine.row() {
            row if let Some(kind) = kind(row) => {
                if kind == Kind::ReduceScatter && is_inter {
                    self.note("a reduce-scatter on an intercommunicator leaves its result with one rank");
                }
                vec![(kind, Arguments { call, comm }.text(kind))]
            }
            NeighborAllgather | NeighborAllgatherv => return None,
            NeighborAlltoall | NeighborAlltoallv | NeighborAlltoallw => return None,
            CommIdup | CommIdupWithInfo | CommRevoke => Vec::new(),
            CommSplit if !is_inter => vec![split()],
            CommSplitType if !is_inter => {
                self.note("MPI_Comm_split_type makes the groups that it made when it was recorded");
                let integer =
                    Datatype::like(size_of::<i64>(), Operation::Exact).expect("SimGrid has a long").0;
                vec![(Kind::Allreduce, format!("{SPLIT_TYPE_BOUNDS} 0 {integer}")), split()]
            }
            Barrier | CommDup | CommDupWithInfo | CartCreate | CartSub | GraphCreate => barrier,
            DistGraphCreateAdjacent | WinFence => barrier,
            CommCreate if !is_inter => barrier,
            _ => {
                self.note(&format!("{routine} takes the time of a barrier"));
                barrier
            }
        })
    }

    /// The plan of a collective among neighbors starts all its transfers at once.
    fn start_neighbors(&mut self, known: &Known, rank: u32, call: &Collective) -> Vec<Request> {
        let tag = self.output.comms.tag(known, Tag::Collective);
        let sides = [(Some(Mode::Standard), &call.send), (None, &call.receive)];
        let blocks =
            sides.into_iter().flat_map(|(mode, side)| side.listed().iter().map(move |block| (mode, block)));
        let start = |(mode, &(peer, data)): (_, &(u32, tutti_journal::Data))| {
            let message = Message { mode, peer: Some(known.comm.local[peer as usize]), tag, len: data.bytes };
            (peer != rank && data.bytes > 0).then(|| self.start_message(message, For::Both))
        };
        blocks.filter_map(start).collect()
    }

    pub(super) fn write_collective(&mut self, described: &Described) {
        self.write_parts(described, Course::Blocking);
    }

    pub(super) fn start_held_collective(&mut self) {
        if let Some((op, described)) = self.script.held_collective.take() {
            let requests = self.write_parts(&described, Course::Overlapped);
            self.script.open.insert(op, Open::Requests(requests));
        }
    }

    /// Gives the requests that are left open.
    fn write_parts(&mut self, Described { known, rank, parts }: &Described, course: Course) -> Vec<Request> {
        let (number, is_blocking, mut requests) = (known.comm.number, course == Course::Blocking, Vec::new());
        if !known.is_world && self.script.declared.insert(number) {
            self.line_for(For::Tutti, format_args!("comm {number} {}", known.comm.members()));
        }
        for (kind, arguments) in parts {
            let mut action = format!("{} {arguments}", kind.name()).trim_end().to_owned();
            if !known.is_world {
                // SimGrid would take the attribute for a displacement.
                let displacements = if *kind == Kind::Allgatherv { known.comm.peers().len() } else { 0 };
                action += &format!("{} comm={number}", " 0".repeat(displacements));
            }
            if is_blocking && known.is_like_world {
                self.line(action);
                continue;
            } else if is_blocking {
                self.line_for(For::Tutti, action);
            } else {
                let name = self.script.unique(Name::of_collective(*kind, 0));
                let overlapped = if course == Course::Overlapped { " blocking=yes" } else { "" };
                self.line_for(For::Tutti, format_args!("i{action}{}{overlapped}", id_attribute(name.id)));
                requests.push(Request { name, players: For::Tutti });
            }
            let words = Words::new(arguments).expect("they were written here");
            match (Line { words, comm: &known.comm, rank: *rank, default: Datatype::BYTE }).read(*kind) {
                Ok((collective, _)) => {
                    let plan = tutti_coll::plan(&known.shape(*rank), &collective);
                    requests.extend(self.write_messages(known, &plan.steps, is_blocking));
                }
                Err(cause) => self.invalidate(&format!("in a {}, {cause}", kind.name())),
            }
        }
        requests
    }

    /// Writes a plan for SimGrid. That can run none in the background, so a nonblocking one starts all rounds at once.
    fn write_messages(&mut self, known: &Known, steps: &[Step], is_blocking: bool) -> Vec<Request> {
        let (tag, mut requests) = (self.output.comms.tag(known, Tag::Collective), Vec::new());
        for step in steps.iter().chain([&Step::Wait]) {
            let (mode, party, data) = match *step {
                Step::Send { to, data } => (Some(Mode::Standard), to, data),
                Step::Receive { from, data } | Step::ReceiveReduce { from, into: data, .. } => {
                    (None, from, data)
                }
                Step::Wait if is_blocking => {
                    requests.drain(..).for_each(|request| self.wait(request));
                    continue;
                }
                _ => continue,
            };
            let message = Message { mode, peer: Some(known.comm.locate(party)), tag, len: data.len as u64 };
            requests.push(self.start_message(message, For::SimGrid));
        }
        requests
    }
}
