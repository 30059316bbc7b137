//! How much each rank has sent to each other.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde::Serialize;
use tutti_journal::routine::Form;
use tutti_journal::{
    Access, Blocks, Collective, Comm, End, Handle, Message, ProcessId, Processes, Record, Root, Tool,
    Unpaired,
};

/// How many cells of a grid may be in use.
const CELLS: usize = 1 << 16;

#[derive(Clone, Copy, Default)]
struct Amount {
    transfers: u64,
    bytes: u64,
}

impl Amount {
    fn one(bytes: u64) -> Self {
        Self { transfers: 1, bytes }
    }

    fn add(&mut self, more: Self) {
        self.transfers += more.transfers;
        self.bytes = self.bytes.saturating_add(more.bytes);
    }
}

/// Amounts by source and destination. When there are too many, neighbouring ranks share a cell.
#[derive(Default)]
struct Grid {
    /// The logarithm of how many do. A cell is known by the first of them.
    shift: u32,
    cells: FxHashMap<[ProcessId; 2], Amount>,
}

impl Grid {
    fn add(&mut self, pair: [ProcessId; 2], amount: Amount) {
        self.put(pair, amount);
        while self.cells.len() > CELLS && self.shift < u32::BITS - 1 {
            self.shift += 1;
            std::mem::take(&mut self.cells).into_iter().for_each(|(pair, amount)| self.put(pair, amount));
        }
    }

    fn put(&mut self, pair: [ProcessId; 2], amount: Amount) {
        let first = |id: ProcessId| ProcessId { rank: id.rank >> self.shift << self.shift, ..id };
        self.cells.entry(pair.map(first)).or_default().add(amount);
    }

    fn add_to_all(&mut self, (comm, amount): (Rc<Comm>, Amount)) {
        let own = comm.own();
        comm.peers().iter().filter(|&peer| peer != own).for_each(|peer| self.add([own, peer], amount));
    }
}

#[derive(Serialize)]
struct Layer {
    name: &'static str,
    /// How many ranks a cell is wide and high.
    block: u32,
    /// The places of source and destination in `ranks`, the transfers and the bytes.
    cells: Vec<[u64; 4]>,
}

/// What the page draws the matrix from.
#[derive(Serialize)]
pub struct Traffic {
    /// The job, rank and host of each row and column.
    ranks: Vec<(u32, u32, String)>,
    /// Those that are not empty.
    layers: Vec<Layer>,
}

/// The tool that adds up the [`Traffic`].
#[derive(Default)]
pub struct TrafficCounter {
    messages: Grid,
    accesses: Grid,
    collectives: Grid,
    /// What a process has sent to every peer in a communicator. Adding it to the grid at once would cost a step for each peer.
    to_all: FxHashMap<(usize, Handle), (Rc<Comm>, Amount)>,
}

impl TrafficCounter {
    /// It leaves out ranks that have no journal here, as those of another `mpiexec`.
    pub fn finish(mut self, all: &Processes) -> Traffic {
        self.to_all.into_values().for_each(|sent| self.collectives.add_to_all(sent));
        let sorted = BTreeMap::from_iter(all.as_slice().iter().map(|it| (it.job_and_rank(), it)));
        let places = BTreeMap::from_iter(sorted.values().map(|process| process.id).zip(0..));
        let layer = |(name, Grid { shift, cells }): (_, Grid)| {
            let place = |first: ProcessId| {
                let last = ProcessId { rank: first.rank | ((1 << shift) - 1), ..first };
                places.range(first..=last).next().map(|(_, &place)| place)
            };
            let cell =
                |([from, to], it): ([_; 2], Amount)| Some([place(from)?, place(to)?, it.transfers, it.bytes]);
            let mut cells = Vec::from_iter(cells.into_iter().filter_map(cell));
            cells.sort_unstable();
            (!cells.is_empty()).then_some(Layer { name, block: 1 << shift, cells })
        };
        let grids =
            [("messages", self.messages), ("one-sided", self.accesses), ("collectives", self.collectives)];
        Traffic {
            ranks: sorted.values().map(|it| (it.job, it.id.rank, it.host.clone())).collect(),
            layers: grids.into_iter().filter_map(layer).collect(),
        }
    }

    fn send(&mut self, End { comm, transfer, .. }: &End) {
        if let Some(dest) = transfer.peer {
            let pair = [comm.own(), comm.peers().get(dest)];
            self.messages.add(pair, Amount::one(transfer.data.bytes));
        }
    }

    fn access(&mut self, comm: &Comm, access: &Access) {
        let (own, target) = (comm.own(), comm.local.get(access.rank));
        for (pair, data) in [([own, target], access.origin), ([target, own], access.result)] {
            data.inspect(|data| self.accesses.add(pair, Amount::one(data.bytes)));
        }
    }

    /// Counts the blocks by sender and receiver, whichever way they travel. A reduction has no such pairs.
    fn collective(&mut self, process: usize, comm: &Rc<Comm>, collective: &Collective) {
        let is_only_made = collective.at.routine.form() == Form::Persistent && collective.starts.is_none();
        if is_only_made || collective.operation.is_some() {
            return;
        }
        let (own, peers) = (comm.own(), comm.peers());
        let mut send_to = |peer: u32, bytes: u64| {
            // A blocking call is recorded before its arguments are checked.
            if bytes > 0 && peer < peers.size() && peers.get(peer) != own {
                self.collectives.add([own, peers.get(peer)], Amount::one(bytes));
            }
        };
        match (&collective.send, collective.root) {
            (Blocks::Each(blocks), _) => blocks.iter().for_each(|(peer, data)| send_to(*peer, data.bytes)),
            (Blocks::Same(data), Some(Root::Rank(root))) if comm.remote.is_some() || root != comm.rank => {
                send_to(root, data.bytes);
            }
            (Blocks::Same(data), root) if data.bytes > 0 && (root.is_none() || scatters(collective)) => {
                let sent = self.to_all.entry((process, collective.comm));
                sent.or_insert_with(|| (comm.clone(), Amount::default())).1.add(Amount::one(data.bytes));
            }
            _ => {}
        }
    }
}

/// Whether a root sends to the others, and not only to itself.
fn scatters(collective: &Collective) -> bool {
    use tutti_journal::routine::Row::{Gather, Gatherv};
    !matches!(collective.at.routine.row(), Gather | Gatherv)
}

impl Tool for TrafficCounter {
    fn record(&mut self, all: &Processes, process: usize, record: &Record) {
        match record {
            Record::Access(access) => self.access(all[process].comm(access.window), access),
            Record::Collective(it) => self.collective(process, all[process].comm(it.comm), it),
            Record::Comm(handle, _) | Record::Freed(handle) => {
                if let Some(sent) = self.to_all.remove(&(process, *handle)) {
                    self.collectives.add_to_all(sent);
                }
            }
            _ => {}
        }
    }

    fn message(&mut self, _: &Processes, message: &Message) {
        self.send(&message.send);
    }

    fn unpaired(&mut self, _: &Processes, end: &End, why: Unpaired) {
        if end.is_send && why != Unpaired::Withdrawn {
            self.send(end);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_grid_joins_neighbours_and_loses_nothing() {
        let (mut grid, id) = (Grid::default(), |rank| ProcessId { job: 7, rank });
        for (from, to) in (0..300).flat_map(|from| (0..300).map(move |to| (from, to))) {
            grid.add([id(from), id(to)], Amount::one((1000 * from + to).into()));
        }
        assert_eq!((grid.shift, grid.cells.len()), (1, 150 * 150));
        for ([from, to], Amount { transfers, bytes }) in grid.cells {
            assert_eq!((transfers, bytes), (4, u64::from(4000 * from.rank + 4 * to.rank + 2002)));
        }
    }
}
