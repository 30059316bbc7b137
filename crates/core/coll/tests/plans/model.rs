//! What the standard says each collective's arguments, areas and results are.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use tutti_coll::{Area, Collective, Domains, Home, Levels, Reduction, Root, Shape, Span};

use crate::machine::{Call, operation, verify};
use crate::memory::{Name, first_contents, mix};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Barrier,
    Bcast,
    Gather,
    Scatter,
    Allgather,
    Alltoall,
    Reduce,
    Allreduce,
    ReduceScatter,
    Scan,
    Exscan,
}

/// One collective on one communicator.
#[derive(Clone, Debug)]
pub struct Case {
    pub kind: Kind,
    pub size: usize,
    /// The second group's size, or 0 on an intracommunicator.
    pub second: usize,
    /// The elements in a block or vector. With `varied`, their order of magnitude.
    pub count: usize,
    pub unit: usize,
    /// Whether this is the v form.
    pub varied: bool,
    /// A rank of the first group.
    pub root: usize,
    pub in_place: bool,
    pub oversubscribed: bool,
    pub fusable: bool,
    /// Whether the operation is commutative and exact.
    pub any_order: bool,
    /// The placement of each group.
    pub hosts: [Option<Rc<Domains>>; 2],
    /// If ranks have slots: the ranks that share a package, a NUMA node and an L3 cache.
    pub slots: Option<[u32; 3]>,
    /// A host that has none nevertheless.
    pub host_without_slots: Option<u32>,
}

pub fn send(index: usize, len: usize) -> Span {
    Span { area: Area::Send(index as u32), offset: 0, len }
}

pub fn receive(index: usize, len: usize) -> Span {
    Span { area: Area::Receive(index as u32), offset: 0, len }
}

/// The blocks of one side of a call, and the areas that hold them.
pub fn lay_out(area: fn(usize, usize) -> Span, lengths: &[usize], varied: bool) -> (Vec<Span>, Vec<Span>) {
    let blocks: Vec<_> = lengths.iter().enumerate().map(|(i, &len)| block(area, i, len, varied)).collect();
    let areas = if varied { blocks.clone() } else { vec![area(0, lengths.iter().sum())] };
    (blocks, areas)
}

pub fn block(area: fn(usize, usize) -> Span, index: usize, len: usize, varied: bool) -> Span {
    if varied { area(index, len) } else { Span { offset: index * len, ..area(0, len) } }
}

impl Call {
    pub fn new(shape: Shape) -> Self {
        let collective = Collective::Barrier;
        Self { shape, collective, areas: Vec::new(), read_only: None, results: Vec::new(), reduction: None }
    }

    /// `span` must end with what `source` of `process` began with.
    pub fn expect(&mut self, span: Span, process: usize, source: Span) {
        self.results.push((span, first_contents(process, source.area), source.offset));
    }
}

impl Case {
    pub fn new(kind: Kind, size: usize, count: usize) -> Self {
        let (varied, in_place, oversubscribed, fusable, any_order, hosts, slots, host_without_slots) =
            Default::default();
        Self {
            kind,
            size,
            second: 0,
            count,
            unit: 8,
            varied,
            root: 0,
            in_place,
            oversubscribed,
            fusable,
            any_order,
            hosts,
            slots,
            host_without_slots,
        }
    }

    pub fn verify(&self) {
        let totals = [OnceCell::new(), OnceCell::new()];
        let call = |me| self.call_with(me, &totals[usize::from(me >= self.size)]);
        verify(&(0..self.size + self.second).map(call).collect::<Vec<_>>());
    }

    pub fn call(&self, me: usize) -> Call {
        self.call_with(me, &OnceCell::new())
    }

    /// `total` caches the reduction of the peers' operands.
    fn call_with(&self, me: usize, total: &OnceCell<Name>) -> Call {
        let mut call = Call::new(Shape {
            rank: self.rank(me) as u32,
            size: self.group(me).len() as u32,
            remote_size: (self.second > 0).then(|| self.peers(me).len() as u32),
            // The two groups need not agree.
            oversubscribed: self.oversubscribed && (me < self.size || self.second.is_multiple_of(2)),
            hosts: self.hosts[usize::from(me >= self.size)].clone(),
            slots: self.levels(me),
        });
        call.collective = match self.kind {
            Kind::Barrier => Collective::Barrier,
            Kind::Bcast => self.bcast(me, &mut call),
            Kind::Gather | Kind::Scatter => self.gather_or_scatter(me, &mut call),
            Kind::Allgather => self.allgather(me, &mut call),
            Kind::Alltoall => self.alltoall(me, &mut call),
            _ => self.reduction(me, &mut call, total),
        };
        call
    }

    fn levels(&self, me: usize) -> Option<Levels> {
        let host =
            |rank| self.hosts[usize::from(me >= self.size)].as_ref().map_or(0, |it| it.of(rank as u32));
        let sizes = self.slots.filter(|_| self.host_without_slots != Some(host(self.rank(me))))?;
        let below = |end| (0..end).filter(|&rank| host(rank) == host(self.rank(me))).count() as u32;
        let home = |local_rank: u32| -> Home { sizes.map(|size| local_rank / size) };
        Some(Levels::new(below(self.rank(me)), below(self.group(me).len()), home))
    }

    fn group(&self, me: usize) -> Range<usize> {
        if me < self.size { 0..self.size } else { self.size..self.size + self.second }
    }

    fn peers(&self, me: usize) -> Range<usize> {
        self.group(if me < self.size && self.second > 0 { self.size } else { 0 })
    }

    fn rank(&self, me: usize) -> usize {
        me - self.group(me).start
    }

    fn root(&self, me: usize) -> Root {
        match (self.peers(self.root).contains(&me), me == self.root) {
            (true, _) => Root::Rank(self.root as u32),
            (false, true) => Root::Here,
            (false, false) => Root::ProcNull,
        }
    }

    fn in_place(&self, me: usize) -> bool {
        let rooted = matches!(self.kind, Kind::Gather | Kind::Scatter | Kind::Reduce);
        self.in_place && self.second == 0 && (!rooted || me == self.root)
    }

    /// The length of the block that `from` has for `to`. Some are empty, and one dwarfs the rest.
    fn len(&self, from: usize, to: usize) -> usize {
        let pair = if self.in_place { [from.min(to), from.max(to)] } else { [from, to] };
        let count = match self.varied {
            // An intercommunicator's directions may differ.
            false if self.second > 0 && from < self.size => 2 * self.count,
            false => self.count,
            true if from == 3 && to == 3 => 20 * self.count,
            true => self.count * (mix(pair[0] as u64, pair[1] as u64) % 4) as usize / 2,
        };
        count * self.unit
    }

    fn bcast(&self, me: usize, call: &mut Call) -> Collective {
        let (root, data) = (self.root(me), receive(0, self.count * self.unit));
        if root != Root::ProcNull {
            call.areas.push(data);
            call.expect(data, self.root, data);
        }
        call.read_only = (me == self.root).then_some(data);
        Collective::Bcast { root, len: data.len }
    }

    fn gather_or_scatter(&self, me: usize, call: &mut Call) -> Collective {
        let (root, in_place, gathers) = (self.root(me), self.in_place(me), self.kind == Kind::Gather);
        let [single, many] = if gathers { [send, receive] } else { [receive, send] };
        let mut one = 0;
        if matches!(root, Root::Rank(_)) && !in_place {
            one = self.len(me, me);
            call.areas.push(single(0, one));
            if !gathers {
                call.expect(receive(0, one), self.root, block(send, self.rank(me), one, self.varied));
            }
        }
        let mut each = Vec::new();
        if me == self.root {
            each.extend(self.peers(me).map(|peer| self.len(peer, peer)));
            let (blocks, areas) = lay_out(many, &each, self.varied);
            call.areas.extend(areas);
            call.read_only = in_place.then(|| blocks[me]);
            for (peer, block) in self.peers(me).zip(blocks).filter(|_| gathers) {
                call.expect(block, peer, if self.in_place(peer) { block } else { send(0, block.len) });
            }
        }
        let any = each.first().copied().unwrap_or(0);
        match (gathers, self.varied) {
            (true, false) => Collective::Gather { root, send: one, receive: any, in_place },
            (true, true) => Collective::Gatherv { root, send: one, receive: each, in_place },
            (false, false) => Collective::Scatter { root, send: any, receive: one, in_place },
            (false, true) => Collective::Scatterv { root, send: each, receive: one, in_place },
        }
    }

    fn allgather(&self, me: usize, call: &mut Call) -> Collective {
        let in_place = self.in_place(me);
        let one = if in_place { 0 } else { self.len(me, me) };
        let each: Vec<_> = self.peers(me).map(|peer| self.len(peer, peer)).collect();
        let (blocks, areas) = lay_out(receive, &each, self.varied);
        call.areas = [vec![send(0, one)], areas].concat();
        for (peer, block) in self.peers(me).zip(blocks) {
            call.expect(block, peer, if in_place { block } else { send(0, block.len) });
        }
        match self.varied {
            false => Collective::Allgather { send: one, receive: each[0], in_place },
            true => Collective::Allgatherv { send: one, receive: each, in_place },
        }
    }

    fn alltoall(&self, me: usize, call: &mut Call) -> Collective {
        let in_place = self.in_place(me);
        let outgoing: Vec<_> = self.peers(me).filter(|_| !in_place).map(|peer| self.len(me, peer)).collect();
        let incoming: Vec<_> = self.peers(me).map(|peer| self.len(peer, me)).collect();
        let (blocks, areas) = lay_out(receive, &incoming, self.varied);
        call.areas = [lay_out(send, &outgoing, self.varied).1, areas].concat();
        for (peer, span) in self.peers(me).zip(blocks) {
            let source = block(if in_place { receive } else { send }, self.rank(me), span.len, self.varied);
            call.expect(span, peer, source);
        }
        let any = outgoing.first().copied().unwrap_or(0);
        match self.varied {
            false => Collective::Alltoall { send: any, receive: incoming[0], in_place },
            true => Collective::Alltoallv { send: outgoing, receive: incoming, in_place },
        }
    }

    /// The reduction tree over `processes`: the largest power of two that leaves any goes to the left.
    fn tree(&self, op: fn(Name, Name) -> Name, processes: Range<usize>) -> Name {
        let Range { start, end } = processes;
        if end - start == 1 {
            return first_contents(
                start,
                if self.in_place(start) { Area::Receive(0) } else { Area::Send(0) },
            );
        }
        let middle = start + (end - start).next_power_of_two() / 2;
        op(self.tree(op, start..middle), self.tree(op, middle..end))
    }

    /// The ranks below `end`: one tree for each set bit, folded from the left.
    fn prefix(&self, op: fn(Name, Name) -> Name, end: usize) -> Option<Name> {
        let start = end & end.checked_sub(1)?;
        let last = self.tree(op, start..end);
        Some(self.prefix(op, start).map_or(last, |before| op(before, last)))
    }

    /// A reduce-scatter's blocks, whose sum the groups of an intercommunicator must agree on.
    fn scattered(&self, me: usize) -> Vec<usize> {
        if self.second == 0 {
            return self.group(me).map(|rank| self.len(rank, rank)).collect();
        }
        let mut lengths = vec![self.peers(me).len() * self.count * self.unit; self.group(me).len()];
        if let (true, [first, .., last]) = (self.varied, &mut lengths[..]) {
            *last += std::mem::take(first);
        }
        lengths
    }

    fn reduction(&self, me: usize, call: &mut Call, total: &OnceCell<Name>) -> Collective {
        let reduction = Reduction {
            unit: self.unit,
            commutative: self.any_order || self.size.is_multiple_of(2),
            exact: self.any_order || !self.size.is_multiple_of(2),
            // Ranks need not agree.
            fusable: self.fusable != (me % 5 == 4),
        };
        call.reduction = Some(reduction);
        let (op, root, in_place) = (operation(reduction), self.root(me), self.in_place(me));
        let total = *total.get_or_init(|| self.tree(op, self.peers(me)));
        let len = self.count * self.unit;
        let (mut input, mut output, mut origin) = (len, len, 0);
        let (collective, result) = match self.kind {
            Kind::Reduce => {
                input = if matches!(root, Root::Rank(_)) { len } else { 0 };
                (Collective::Reduce { root, len, reduction, in_place }, (me == self.root).then_some(total))
            }
            Kind::Allreduce => (Collective::Allreduce { len, reduction, in_place }, Some(total)),
            Kind::Scan => {
                let mine = self.tree(op, me..me + 1);
                let result = self.prefix(op, me).map_or(mine, |below| op(below, mine));
                (Collective::Scan { len, reduction, in_place }, Some(result))
            }
            Kind::Exscan => (Collective::Exscan { len, reduction, in_place }, self.prefix(op, me)),
            _ => {
                let (each, rank) = (self.scattered(me), self.rank(me));
                (input, output, origin) = (each.iter().sum(), each[rank], each[..rank].iter().sum());
                let collective = match self.varied {
                    false => Collective::ReduceScatterBlock { receive: output, reduction, in_place },
                    true => Collective::ReduceScatter { receive: each, reduction, in_place },
                };
                (collective, Some(total))
            }
        };
        call.areas.push(if in_place { receive(0, input) } else { send(0, input) });
        match result {
            Some(result) => {
                call.areas.extend((!in_place).then_some(receive(0, output)));
                call.results.push((receive(0, output), result, origin));
            }
            None => call.read_only = Some(receive(0, output)),
        }
        collective
    }
}
