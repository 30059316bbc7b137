//! Writes journals as ranks would, and has them checked in a random interleaving.

use std::collections::VecDeque;

use fastrand::Rng;
use tutti_checker::{Checker, Verdict};
use tutti_datatype::TypeMap;
use tutti_journal::*;
use tutti_site::{CallStack, Frame};

/// The handle of the world, which also serves as a window.
pub const WORLD: Handle = 0;

pub struct Job {
    journals: Vec<VecDeque<Record>>,
    sites: Vec<u32>,
    /// Numbers operations and datatypes.
    serial: u32,
}

impl Job {
    pub fn new(size: u32) -> Self {
        let id = |rank| ProcessId { job: 1, rank };
        let start = |rank| {
            let local = (0..size).map(id).collect();
            let world = Comm { context: 0, name: "world".into(), rank, local, remote: None };
            let hello =
                Record::Hello { id: id(rank), size, host: "host".into(), is_simulated: false, time: 0 };
            VecDeque::from([hello, Record::Comm(WORLD, world)])
        };
        Self { journals: (0..size).map(start).collect(), sites: vec![0; size as usize], serial: 0 }
    }

    pub fn write(&mut self, rank: u32, record: Record) {
        self.journals[rank as usize].push_back(record);
    }

    /// A call, whose place will have `label` for its offset.
    pub fn call(&mut self, rank: u32, routine: Routine, label: usize) -> At {
        let frames = vec![Frame { module: "".into(), offset: label as u64 }];
        self.write(rank, Record::Site(CallSite::Compiled(CallStack { frames, starts_in_library: false })));
        self.sites[rank as usize] += 1;
        At { routine, site: self.sites[rank as usize], thread: 0, time: 1 }
    }

    pub fn data(&mut self, rank: u32, address: u64, count: usize, map: &TypeMap) -> Data {
        self.serial += 1;
        self.write(rank, Record::Datatype(self.serial, map.to_bytes()));
        Data { address, count: count as u64, datatype: self.serial, bytes: (count * map.size()) as u64 }
    }

    /// Starts a send or receive.
    pub fn transfer(
        &mut self,
        rank: u32,
        kind: fn(Transfer) -> Record,
        at: At,
        [peer, tag]: [u32; 2],
        data: Data,
    ) -> OpId {
        self.serial += 1;
        let (op, peer, tag) = (self.serial.into(), Some(peer), Some(tag));
        self.write(rank, kind(Transfer { op, at, comm: WORLD, peer, tag, pair: 0, chosen: None, data }));
        op
    }

    pub fn wait(&mut self, rank: u32, at: At, op: OpId) {
        self.write(
            rank,
            Record::Completed(op, Completion { at, began: 0, outcome: Outcome::Done, was_awaited: true }),
        );
    }

    /// A whole blocking collective without data.
    pub fn collective(&mut self, rank: u32, at: At, outcome: Outcome) {
        self.serial += 1;
        let (op, (starts, root, operation, send, receive, written)) =
            (self.serial.into(), Default::default());
        let (is_exact, in_place) = (false, false);
        let collective = Collective {
            op,
            at,
            comm: WORLD,
            starts,
            root,
            operation,
            is_exact,
            in_place,
            send,
            receive,
            written,
        };
        self.write(rank, Record::Collective(collective));
        self.write(rank, Record::Completed(op, Completion { at, began: 0, outcome, was_awaited: true }));
    }

    pub fn check(mut self, rng: &mut Rng) -> Verdict {
        let mut checker = Checker::default();
        let mut tools: [&mut dyn Tool; 1] = [&mut checker];
        let (mut reader, mut processes) = (Reader::new(&mut tools), vec![None; self.journals.len()]);
        while self.journals.iter().any(|journal| !journal.is_empty()) {
            let rank = rng.usize(..self.journals.len());
            let len = rng.usize(..=self.journals[rank].len()).min(500);
            self.journals[rank]
                .drain(..len)
                .for_each(|record| reader.record(0, &mut processes[rank], record));
        }
        let all = reader.finish();
        checker.finish(&all, false)
    }
}

pub fn routine(name: &str) -> Routine {
    Routine::named(name).expect("the table has it")
}
