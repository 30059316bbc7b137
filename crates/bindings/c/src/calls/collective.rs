//! The collectives that move data. Each body says which buffers exist on this rank; `run` does the rest.

use std::rc::Rc;

use tutti_coll::{Collective, Root};
use tutti_datatype::Buffer;
use tutti_engine::{Areas, Reducer};
use tutti_error::{Result, bail, ensure, error};
use tutti_objects::{Comm, Datatype, Series};

use crate::args::{Address, Array, Form, Integers, Later};
use crate::call::Call;
use crate::handle::Handle;

type Type = Rc<Datatype>;
type Types = Array<Handle<Datatype>>;

/// Runs, starts or prepares a collective.
#[inline(always)]
pub(super) fn run(
    cx: &Call,
    comm: Rc<Comm>,
    form: Form,
    collective: Collective,
    send: Areas,
    receive: Areas,
    reducer: Option<Reducer>,
) -> Result {
    let process = comm.process;
    let series = match form {
        Form::Blocking(_) => Series::Blocking,
        Form::Immediate(_) => Series::Immediate,
        Form::Persistent(_) => Series::Persistent,
    };
    let schedule = comm.schedule(&collective, send, receive, reducer, series);
    match form {
        Form::Blocking(_) => comm.run_schedule(&collective, &schedule),
        Form::Immediate(request) => request.give_active(cx, comm, process.start(&schedule)),
        Form::Persistent(request) => request.give_persistent(cx, comm, move || Ok(process.start(&schedule))),
    }
}

/// One side of a collective: its buffers, and the length that the plan is told. The default does not exist.
#[derive(Default)]
pub(super) struct Side<L> {
    pub areas: Areas,
    pub len: L,
}

impl Side<usize> {
    /// Blocks of `count` elements, end to end.
    #[inline(always)]
    pub fn uniform(buf: Address, count: usize, datatype: &Datatype, blocks: usize) -> Result<Self> {
        let len = datatype.packed_len(count)?;
        Ok(Self { areas: [buf.buffer(count.saturating_mul(blocks), datatype)?].into(), len })
    }

    /// Where a block begins, if it has data and is contiguous.
    fn block(&self, index: u32) -> Option<*mut u8> {
        let offset = index as usize * self.len;
        Some(self.areas.first().filter(|area| offset < area.len())?.contiguous()?.wrapping_add(offset))
    }

    /// One block, unless the buffer is `MPI_IN_PLACE`.
    fn unless_in_place(
        in_place: bool,
        buf: Address,
        count: Later<usize>,
        datatype: Later<Type>,
        blocks: usize,
    ) -> Result<Self> {
        if in_place { Ok(Self::default()) } else { Self::uniform(buf, count()?, &*datatype()?, blocks) }
    }
}

impl Side<Vec<usize>> {
    /// Blocks whose displacements count extents of one datatype.
    pub fn varied(
        buf: Address,
        counts: Integers,
        displs: Integers,
        datatype: &Datatype,
        blocks: usize,
    ) -> Result<Self> {
        let extent = datatype.map.extent() as i64;
        let (count, displ) = (counts.count_reader(blocks)?, displs.reader(blocks)?);
        Self::of(blocks, |index| {
            let (count, displ) = (count(index)?, displ(index));
            let offset = displ.checked_mul(extent).ok_or_else(move || {
                error!(Arg, "a displacement of {displ} elements is beyond any address")
            })?;
            buf.buffer_at(offset as isize, count, datatype)
        })
    }

    /// Blocks with a datatype each, whose displacements count bytes. An empty block needs no datatype.
    pub fn mixed(
        cx: &Call,
        buf: Address,
        counts: Integers,
        displs: Integers,
        types: Types,
        blocks: usize,
    ) -> Result<Self> {
        let (count, displ) = (counts.count_reader(blocks)?, displs.reader(blocks)?);
        let (name, types) = (types.argument.name, types.cells(blocks)?);
        Self::of(blocks, |index| match count(index)? {
            0 => Ok(Buffer::EMPTY),
            count => buf.buffer_at(displ(index) as isize, count, &*cx.get(types[index].get(), name)?),
        })
    }

    /// Where a block begins, if it has data and is contiguous.
    fn block(&self, index: u32) -> Option<*mut u8> {
        self.areas.get(index as usize).filter(|area| !area.is_empty())?.contiguous()
    }

    fn clear(&mut self, index: u32) {
        (self.areas[index as usize], self.len[index as usize]) = (Buffer::EMPTY, 0);
    }

    #[inline(always)]
    fn of(blocks: usize, block: impl Fn(usize) -> Result<Buffer>) -> Result<Self> {
        let mut areas = Vec::with_capacity(blocks);
        for index in 0..blocks {
            areas.push(block(index)?);
        }
        Ok(Self { len: areas.iter().map(Buffer::len).collect(), areas: Areas::from_vec(areas) })
    }
}

/// This rank's part in a collective that has a root.
#[derive(Clone, Copy)]
pub(super) struct Role {
    /// Whether it has the root's buffer.
    pub is_root: bool,
    /// Whether it has a buffer as the other ranks do.
    pub is_leaf: bool,
    pub in_place: bool,
}

impl Role {
    /// `leaf_buffer` is the buffer that a root may give as `MPI_IN_PLACE`.
    #[inline(always)]
    pub fn of(comm: &Comm, root: Root, leaf_buffer: Option<Address>) -> Result<Self> {
        let (count, inter) = (comm.peer_count(), comm.remote.is_some());
        let (is_root, is_leaf) = match root {
            Root::Rank(root) if root < count => (!inter && root == comm.rank, true),
            Root::Rank(root) => {
                bail!(Root, "root is {}, but the communicator's ranks are 0 to {}", { root }, count - 1)
            }
            _ if !inter => {
                bail!(Root, "root is MPI_ROOT or MPI_PROC_NULL, but must be a rank on an intracommunicator")
            }
            Root::Here => (true, false),
            Root::ProcNull => (false, false),
        };
        let in_place = is_root && is_leaf && leaf_buffer.is_some_and(Address::is_in_place);
        Ok(Self { is_root, is_leaf: is_leaf && !in_place, in_place })
    }

    fn leaf(self, buf: Address, count: Later<usize>, datatype: Later<Type>) -> Result<Side<usize>> {
        Side::unless_in_place(!self.is_leaf, buf, count, datatype, 1)
    }

    fn root<L: Default>(self, side: impl FnOnce() -> Result<Side<L>>) -> Result<Side<L>> {
        if self.is_root { side() } else { Ok(Side::default()) }
    }
}

/// Whether a collective with no root is in place.
#[inline(always)]
pub(super) fn is_in_place(comm: &Comm, sendbuf: Address) -> Result<bool> {
    let in_place = sendbuf.is_in_place();
    ensure!(
        !in_place || comm.remote.is_none(),
        Buffer,
        "sendbuf is MPI_IN_PLACE, which an intercommunicator does not allow"
    );
    Ok(in_place)
}

/// Fails if the block that a rank sends itself already lies where it is to be received.
#[inline(always)]
pub(super) fn require_apart(sent: Option<*mut u8>, received: Option<*mut u8>) -> Result {
    let aliased = sent.is_some() && sent == received;
    ensure!(!aliased, Buffer, "sendbuf and recvbuf are the same memory; use MPI_IN_PLACE for that");
    Ok(())
}

/// Runs a collective that only moves data.
pub(super) fn exchange<S, R>(
    cx: &Call,
    comm: Rc<Comm>,
    form: Form,
    send: Side<S>,
    receive: Side<R>,
    collective: impl FnOnce(S, R) -> Collective,
) -> Result {
    run(cx, comm, form, collective(send.len, receive.len), send.areas, receive.areas, None)
}

fn peers(comm: &Comm) -> usize {
    comm.peer_count() as usize
}

#[inline(always)]
pub fn barrier(cx: &Call, comm: Rc<Comm>, form: Form) -> Result {
    run(cx, comm, form, Collective::Barrier, Areas::new(), Areas::new(), None)
}

/// The part of a rank whose root is `MPI_PROC_NULL`. It only counts the call, and ignores its other arguments.
pub(super) fn stand_by(cx: &Call, comm: Rc<Comm>, form: Form) -> Result {
    run(cx, comm, form, Collective::Bcast { root: Root::ProcNull, len: 0 }, Areas::new(), Areas::new(), None)
}

pub fn bcast(
    cx: &Call,
    buffer: Address,
    count: Result<usize>,
    datatype: Result<Type>,
    root: Root,
    comm: Rc<Comm>,
    form: Form,
) -> Result {
    Role::of(&comm, root, None)?;
    if root == Root::ProcNull {
        return stand_by(cx, comm, form);
    }
    let Side { areas, len } = Side::uniform(buffer, count?, &*datatype?, 1)?;
    run(cx, comm, form, Collective::Bcast { root, len }, Areas::new(), areas, None)
}

pub fn gather(
    cx: &Call,
    sendbuf: Address,
    sendcount: Later<usize>,
    sendtype: Later<Type>,
    recvbuf: Address,
    recvcount: Later<usize>,
    recvtype: Later<Type>,
    root: Root,
    comm: Rc<Comm>,
    form: Form,
) -> Result {
    let role @ Role { in_place, .. } = Role::of(&comm, root, Some(sendbuf))?;
    let send = role.leaf(sendbuf, sendcount, sendtype)?;
    let receive = role.root(|| Side::uniform(recvbuf, recvcount()?, &*recvtype()?, peers(&comm)))?;
    require_apart(send.block(0), receive.block(comm.rank))?;
    exchange(cx, comm, form, send, receive, |send, receive| Collective::Gather {
        root,
        send,
        receive,
        in_place,
    })
}

pub fn gatherv(
    cx: &Call,
    sendbuf: Address,
    sendcount: Later<usize>,
    sendtype: Later<Type>,
    recvbuf: Address,
    recvcounts: Later<Integers>,
    displs: Later<Integers>,
    recvtype: Later<Type>,
    root: Root,
    comm: Rc<Comm>,
    form: Form,
) -> Result {
    let role = Role::of(&comm, root, Some(sendbuf))?;
    let receive =
        role.root(|| Side::varied(recvbuf, recvcounts()?, displs()?, &*recvtype()?, peers(&comm)))?;
    // A root that asks nothing of itself may pass any count, as in MPICH and Open MPI.
    let in_place = role.in_place || role.is_leaf && receive.len.get(comm.rank as usize) == Some(&0);
    let send = Side::unless_in_place(in_place || !role.is_leaf, sendbuf, sendcount, sendtype, 1)?;
    require_apart(send.block(0), receive.block(comm.rank))?;
    exchange(cx, comm, form, send, receive, |send, receive| Collective::Gatherv {
        root,
        send,
        receive,
        in_place,
    })
}

pub fn scatter(
    cx: &Call,
    sendbuf: Address,
    sendcount: Later<usize>,
    sendtype: Later<Type>,
    recvbuf: Address,
    recvcount: Later<usize>,
    recvtype: Later<Type>,
    root: Root,
    comm: Rc<Comm>,
    form: Form,
) -> Result {
    let role @ Role { in_place, .. } = Role::of(&comm, root, Some(recvbuf))?;
    let send = role.root(|| Side::uniform(sendbuf, sendcount()?, &*sendtype()?, peers(&comm)))?;
    let receive = role.leaf(recvbuf, recvcount, recvtype)?;
    require_apart(send.block(comm.rank), receive.block(0))?;
    exchange(cx, comm, form, send, receive, |send, receive| Collective::Scatter {
        root,
        send,
        receive,
        in_place,
    })
}

pub fn scatterv(
    cx: &Call,
    sendbuf: Address,
    sendcounts: Later<Integers>,
    displs: Later<Integers>,
    sendtype: Later<Type>,
    recvbuf: Address,
    recvcount: Later<usize>,
    recvtype: Later<Type>,
    root: Root,
    comm: Rc<Comm>,
    form: Form,
) -> Result {
    let role @ Role { in_place, .. } = Role::of(&comm, root, Some(recvbuf))?;
    let send = role.root(|| Side::varied(sendbuf, sendcounts()?, displs()?, &*sendtype()?, peers(&comm)))?;
    let receive = role.leaf(recvbuf, recvcount, recvtype)?;
    require_apart(send.block(comm.rank), receive.block(0))?;
    exchange(cx, comm, form, send, receive, |send, receive| Collective::Scatterv {
        root,
        send,
        receive,
        in_place,
    })
}

pub fn allgather(
    cx: &Call,
    sendbuf: Address,
    sendcount: Later<usize>,
    sendtype: Later<Type>,
    recvbuf: Address,
    recvcount: usize,
    recvtype: Type,
    comm: Rc<Comm>,
    form: Form,
) -> Result {
    let in_place = is_in_place(&comm, sendbuf)?;
    let send = Side::unless_in_place(in_place, sendbuf, sendcount, sendtype, 1)?;
    let receive = Side::uniform(recvbuf, recvcount, &recvtype, peers(&comm))?;
    require_apart(send.block(0), receive.block(comm.rank))?;
    exchange(cx, comm, form, send, receive, |send, receive| Collective::Allgather { send, receive, in_place })
}

pub fn allgatherv(
    cx: &Call,
    sendbuf: Address,
    sendcount: Later<usize>,
    sendtype: Later<Type>,
    recvbuf: Address,
    recvcounts: Integers,
    displs: Integers,
    recvtype: Type,
    comm: Rc<Comm>,
    form: Form,
) -> Result {
    let in_place = is_in_place(&comm, sendbuf)?;
    let send = Side::unless_in_place(in_place, sendbuf, sendcount, sendtype, 1)?;
    let receive = Side::varied(recvbuf, recvcounts, displs, &recvtype, peers(&comm))?;
    require_apart(send.block(0), receive.block(comm.rank))?;
    exchange(cx, comm, form, send, receive, |send, receive| Collective::Allgatherv {
        send,
        receive,
        in_place,
    })
}

pub fn alltoall(
    cx: &Call,
    sendbuf: Address,
    sendcount: Later<usize>,
    sendtype: Later<Type>,
    recvbuf: Address,
    recvcount: usize,
    recvtype: Type,
    comm: Rc<Comm>,
    form: Form,
) -> Result {
    let in_place = is_in_place(&comm, sendbuf)?;
    let send = Side::unless_in_place(in_place, sendbuf, sendcount, sendtype, peers(&comm))?;
    let receive = Side::uniform(recvbuf, recvcount, &recvtype, peers(&comm))?;
    require_apart(send.block(comm.rank), receive.block(comm.rank))?;
    exchange(cx, comm, form, send, receive, |send, receive| Collective::Alltoall { send, receive, in_place })
}

pub fn alltoallv(
    cx: &Call,
    sendbuf: Address,
    sendcounts: Later<Integers>,
    sdispls: Later<Integers>,
    sendtype: Later<Type>,
    recvbuf: Address,
    recvcounts: Integers,
    rdispls: Integers,
    recvtype: Type,
    comm: Rc<Comm>,
    form: Form,
) -> Result {
    let send = || Side::varied(sendbuf, sendcounts()?, sdispls()?, &*sendtype()?, peers(&comm));
    let send = (!is_in_place(&comm, sendbuf)?).then(send).transpose()?;
    let receive = Side::varied(recvbuf, recvcounts, rdispls, &recvtype, peers(&comm))?;
    all_to_all(cx, comm, form, send, receive)
}

pub fn alltoallw(
    cx: &Call,
    sendbuf: Address,
    sendcounts: Later<Integers>,
    sdispls: Later<Integers>,
    sendtypes: Later<Types>,
    recvbuf: Address,
    recvcounts: Integers,
    rdispls: Integers,
    recvtypes: Types,
    comm: Rc<Comm>,
    form: Form,
) -> Result {
    let send = || Side::mixed(cx, sendbuf, sendcounts()?, sdispls()?, sendtypes()?, peers(&comm));
    let send = (!is_in_place(&comm, sendbuf)?).then(send).transpose()?;
    let receive = Side::mixed(cx, recvbuf, recvcounts, rdispls, recvtypes, peers(&comm))?;
    all_to_all(cx, comm, form, send, receive)
}

fn all_to_all(
    cx: &Call,
    comm: Rc<Comm>,
    form: Form,
    send: Option<Side<Vec<usize>>>,
    mut receive: Side<Vec<usize>>,
) -> Result {
    let (in_place, mut send) = (send.is_none(), send.unwrap_or_default());
    // Programs exchange within one array, where the block that a rank keeps already lies in its place.
    let (own, is_shared) =
        (comm.rank, |rank| send.block(rank).is_some_and(|it| Some(it) == receive.block(rank)));
    if comm.remote.is_none()
        && is_shared(own)
        && send.len[own as usize] <= receive.len[own as usize]
        && (0..comm.size()).all(|rank| rank == own || !is_shared(rank))
    {
        send.clear(own);
        receive.clear(own);
    }
    require_apart(send.block(comm.rank), receive.block(comm.rank))?;
    exchange(cx, comm, form, send, receive, |send, receive| Collective::Alltoallv { send, receive, in_place })
}
