//! From a collective's line to what a plan is asked for.

use tutti_coll::{Collective, Reduction, Root};
use tutti_error::{Result, ensure};

use super::comm::Comm;
use super::datatype::{self, Datatype, known};
use super::words::{self, Operation, Words};

/// The roots of an intercommunicator that are no ranks.
pub const ROOT_HERE: &str = "here";
pub const ROOT_NONE: &str = "none";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Barrier,
    Bcast,
    Gather,
    Gatherv,
    Scatter,
    Scatterv,
    Allgather,
    Allgatherv,
    Alltoall,
    Alltoallv,
    Reduce,
    Allreduce,
    ReduceScatter,
    Scan,
    Exscan,
}

/// Each kind in order, with its action, and the tag by which SimGrid names a request of its nonblocking form.
const KINDS: [(Kind, &str, i32); 15] = [
    (Kind::Barrier, "barrier", -779),
    (Kind::Bcast, "bcast", -3335),
    (Kind::Gather, "gather", -446),
    (Kind::Gatherv, "gatherv", -2224),
    (Kind::Scatter, "scatter", -224),
    (Kind::Scatterv, "scatterv", -335),
    (Kind::Allgather, "allgather", -557),
    (Kind::Allgatherv, "allgatherv", -668),
    (Kind::Alltoall, "alltoall", -1113),
    (Kind::Alltoallv, "alltoallv", -1001),
    (Kind::Reduce, "reduce", -113),
    (Kind::Allreduce, "allreduce", -4446),
    (Kind::ReduceScatter, "reducescatter", -890),
    (Kind::Scan, "scan", -889),
    (Kind::Exscan, "exscan", -889),
];

/// SimGrid names an `MPI_Ialltoallw` by this tag, but writes the action `ialltoallv`.
const ALLTOALLW_TAG: i32 = -1021;

impl Kind {
    pub fn named(action: &str) -> Option<Self> {
        KINDS.iter().find(|it| it.1 == action).map(|it| it.0)
    }

    pub fn name(self) -> &'static str {
        KINDS[self as usize].1
    }

    pub fn tag(self) -> i32 {
        KINDS[self as usize].2
    }

    pub fn tagged(tag: i32) -> Option<Self> {
        KINDS
            .iter()
            .find(|it| it.2 == tag)
            .map(|it| it.0)
            .or((tag == ALLTOALLW_TAG).then_some(Self::Alltoallv))
    }
}

/// One rank's line for a collective.
pub struct Line<'a> {
    pub words: Words<'a>,
    pub comm: &'a Comm,
    /// The rank's in that.
    pub rank: u32,
    /// The datatype where none is given.
    pub default: Datatype,
}

impl Line<'_> {
    /// Also gives the flops that the line says a reduction takes.
    pub fn read(&mut self, kind: Kind) -> Result<(Collective, f64)> {
        let collective = match kind {
            Kind::Barrier => self.words.expect(0..=0, "nothing").map(|()| Collective::Barrier)?,
            Kind::Bcast => {
                self.words.expect(1..=3, "count [root [datatype]]")?;
                Collective::Bcast { root: self.root(1)?, len: known(self.bytes(0, 2)?)? }
            }
            Kind::Gather | Kind::Scatter => self.rooted(kind)?,
            Kind::Gatherv | Kind::Scatterv => self.rooted_with_counts(kind)?,
            Kind::Allgather | Kind::Alltoall => self.unrooted(kind)?,
            Kind::Allgatherv => self.allgatherv()?,
            Kind::Alltoallv => self.alltoallv()?,
            Kind::Reduce | Kind::Allreduce | Kind::Scan | Kind::Exscan => return self.reduce(kind),
            Kind::ReduceScatter => return self.reduce_scatter(),
        };
        Ok((collective, 0.0))
    }

    fn datatype(&self, place: usize) -> Result<Option<Datatype>> {
        self.default.or_named(self.words.get(place))
    }

    /// By the places of a count and of its datatype.
    fn bytes(&self, count: usize, datatype: usize) -> Result<Option<usize>> {
        datatype::bytes(self.words.arguments[count], self.datatype(datatype)?)
    }

    /// The same for so many counts in a row.
    fn blocks(&self, first: usize, blocks: usize, datatype: usize) -> Result<Vec<usize>> {
        (first..first + blocks).map(|count| known(self.bytes(count, datatype)?)).collect()
    }

    fn root(&self, place: usize) -> Result<Root> {
        let root = match self.words.get(place).unwrap_or("0") {
            ROOT_HERE if self.comm.remote.is_some() => return Ok(Root::Here),
            ROOT_NONE if self.comm.remote.is_some() => return Ok(Root::ProcNull),
            word => words::rank(word)?,
        };
        let size = self.comm.peers().len();
        ensure!((root as usize) < size, Arg, "the root is {root}, but there are {size} ranks");
        Ok(Root::Rank(root))
    }

    fn is_root(&self, root: Root) -> bool {
        root == Root::Here || root == Root::Rank(self.rank) && self.comm.remote.is_none()
    }

    fn in_place(&self) -> bool {
        self.words.in_place && self.comm.remote.is_none()
    }

    fn rooted(&mut self, kind: Kind) -> Result<Collective> {
        self.words.expect(2..=5, "sendcount recvcount [root [sendtype recvtype]]")?;
        // SimGrid leaves out a recvcount of 0.
        if self.words.arguments.len() == 4 {
            self.words.arguments.insert(1, "0");
        }
        let (root, sent, received) = (self.root(2)?, self.bytes(0, 3), self.bytes(1, 4));
        // A count that does not matter on this rank may be anything.
        let (of_root, of_leaf) = if kind == Kind::Gather { (received, sent) } else { (sent, received) };
        let len = known(if self.is_root(root) { of_root?.or(of_leaf.unwrap_or(None)) } else { of_leaf? })?;
        let (send, receive, in_place) = (len, len, self.in_place());
        Ok(match kind {
            Kind::Gather => Collective::Gather { root, send, receive, in_place },
            _ => Collective::Scatter { root, send, receive, in_place },
        })
    }

    fn rooted_with_counts(&self, kind: Kind) -> Result<Collective> {
        let (peers, is_gather) = (self.comm.peers().len(), kind == Kind::Gatherv);
        let counts = if is_gather {
            format!("sendcount, {peers} recvcounts")
        } else {
            format!("{peers} sendcounts, recvcount")
        };
        self.words.expect(peers + 1..=peers + 4, &format!("{counts} [root [sendtype recvtype]]"))?;
        let (root, types) = (self.root(peers + 1)?, [peers + 2, peers + 3]);
        let (one, many) =
            if is_gather { ((0, types[0]), (1, types[1])) } else { ((peers, types[1]), (0, types[0])) };
        let (own, all) = match self.is_root(root) {
            true => self.blocks(many.0, peers, many.1).map(|all| (self.own_block(&all), all))?,
            false => (known(self.bytes(one.0, one.1)?)?, Vec::new()),
        };
        let in_place = self.in_place();
        Ok(match is_gather {
            true => Collective::Gatherv { root, send: own, receive: all, in_place },
            false => Collective::Scatterv { root, send: all, receive: own, in_place },
        })
    }

    fn own_block(&self, all: &[usize]) -> usize {
        if self.comm.remote.is_some() { 0 } else { all[self.rank as usize] }
    }

    fn unrooted(&mut self, kind: Kind) -> Result<Collective> {
        self.words.expect(2..=4, "sendcount recvcount [sendtype recvtype]")?;
        if let ["0", _, _] = self.words.arguments[..] {
            self.words.arguments.insert(1, "0");
        }
        let sent = self.bytes(0, 2);
        let receive = known(self.bytes(1, 3)?.or(sent.clone().unwrap_or(None)))?;
        let (send, in_place) =
            (if self.comm.remote.is_some() { known(sent?)? } else { receive }, self.in_place());
        Ok(match kind {
            Kind::Allgather => Collective::Allgather { send, receive, in_place },
            _ => Collective::Alltoall { send, receive, in_place },
        })
    }

    fn allgatherv(&mut self) -> Result<Collective> {
        let peers = self.comm.peers().len();
        let usage = format!("sendcount, {peers} recvcounts [sendtype recvtype] [{peers} displacements]");
        let rest = self.words.arguments.len().saturating_sub(peers + 1);
        if rest > 2 && rest == peers {
            self.words.arguments.truncate(peers + 1);
        } else if rest != peers + 2 {
            self.words.expect(peers + 1..=peers + 3, &usage)?;
        }
        let receive = self.blocks(1, peers, peers + 2)?;
        let send = match self.comm.remote {
            Some(_) => known(self.bytes(0, peers + 1)?)?,
            None => self.own_block(&receive),
        };
        Ok(Collective::Allgatherv { send, receive, in_place: self.in_place() })
    }

    fn alltoallv(&self) -> Result<Collective> {
        let peers = self.comm.peers().len();
        let usage = format!("a sum, {peers} sendcounts, a sum, {peers} recvcounts [sendtype recvtype]");
        self.words.expect(2 * peers + 2..=2 * peers + 4, &usage)?;
        let (send, receive) =
            (self.blocks(1, peers, 2 * peers + 2)?, self.blocks(peers + 2, peers, 2 * peers + 3)?);
        Ok(Collective::Alltoallv { send, receive, in_place: self.in_place() })
    }

    /// Fails unless all `lens` are whole elements.
    fn reduction(&self, datatype: usize, lens: &[usize]) -> Result<Reduction> {
        let datatype = self.datatype(datatype)?.unwrap_or(Datatype::BYTE);
        let unit = self.words.element.unwrap_or(datatype.size().max(1));
        ensure!(lens.iter().all(|len| len % unit == 0), Arg, "the data is not a whole number of elements");
        let operation = self.words.operation.unwrap_or(datatype.operation());
        let (exact, fusable) =
            (operation == Operation::Exact, operation != Operation::User && unit.is_power_of_two());
        Ok(Reduction { unit, commutative: true, exact, fusable })
    }

    fn reduce(&self, kind: Kind) -> Result<(Collective, f64)> {
        let (datatype, usage) = match kind {
            Kind::Reduce => (3, "count flops [root [datatype]]"),
            _ => (2, "count flops [datatype]"),
        };
        self.words.expect(2..=datatype + 1, usage)?;
        let (len, in_place) = (known(self.bytes(0, datatype)?)?, self.in_place());
        let reduction = self.reduction(datatype, &[len])?;
        let collective = match kind {
            Kind::Reduce => Collective::Reduce { root: self.root(2)?, len, reduction, in_place },
            Kind::Allreduce => Collective::Allreduce { len, reduction, in_place },
            Kind::Scan => Collective::Scan { len, reduction, in_place },
            _ => Collective::Exscan { len, reduction, in_place },
        };
        let is_scan = matches!(kind, Kind::Scan | Kind::Exscan);
        ensure!(!is_scan || self.comm.remote.is_none(), Arg, "an intercommunicator has no scan");
        Ok((collective, words::amount(self.words.arguments[1])?))
    }

    fn reduce_scatter(&self) -> Result<(Collective, f64)> {
        let (size, in_place) = (self.comm.local.len(), self.in_place());
        // For `MPI_Reduce_scatter_block`, SimGrid writes as many zeros as a block has elements, and the datatype.
        if let [zeros @ .., _] = &self.words.arguments[..]
            && zeros.len() != size + 1
            && zeros.iter().all(|&word| word == "0")
        {
            let receive = zeros.len() * known(self.datatype(zeros.len())?)?.size();
            let reduction = self.reduction(zeros.len(), &[receive])?;
            return Ok((Collective::ReduceScatterBlock { receive, reduction, in_place }, 0.0));
        }
        self.words.expect(size + 1..=size + 2, &format!("{size} recvcounts, flops [datatype]"))?;
        let receive = self.blocks(0, size, size + 1)?;
        let reduction = self.reduction(size + 1, &receive)?;
        Ok((
            Collective::ReduceScatter { receive, reduction, in_place },
            words::amount(self.words.arguments[size])?,
        ))
    }
}
