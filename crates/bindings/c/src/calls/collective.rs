//! The collectives that move data. Each body says which buffers exist on this rank; [`Caller::run`] does the rest.
//!
//! The commonest bodies are inlined into their shims, where the form and the lazy arguments cost nothing.

use tutti_coll::{Collective, Root};
use tutti_datatype::Buffer;
use tutti_engine::Areas;
use tutti_error::{Result, bail, ensure, error};

use super::{Caller, Communicator};
use crate::args::{Address, Datatypes, Elements, Form, Integers, LazyElements, LazyVaried, Varied};

/// Whether a rank that has no data can return at once. It may leave out such a call, so that is not counted.
#[inline(always)]
pub(super) fn may_leave_out(comm: &impl Communicator, form: Form) -> bool {
    matches!(form, Form::Blocking(_)) && !comm.is_inter()
}

/// A side that has one area, or does not exist.
#[inline(always)]
pub(crate) fn areas(buffer: Option<Buffer>) -> Areas {
    match buffer {
        Some(buffer) => [buffer].into(),
        None => Areas::new(),
    }
}

/// How a side is divided into blocks: `usize` is the length of each, unless they [vary](Varying).
pub(super) trait Blocks {
    type Lengths;

    fn has_data(&self, areas: &Areas) -> bool;

    /// What the plan is told. Afterwards the side has all the areas that a plan may name.
    fn lengths(self, areas: &mut Areas) -> Self::Lengths;
}

impl Blocks for usize {
    type Lengths = Self;

    #[inline(always)]
    fn has_data(&self, _: &Areas) -> bool {
        *self > 0
    }

    #[inline(always)]
    fn lengths(self, _: &mut Areas) -> Self {
        self
    }
}

/// So many blocks, each with an area of its own. The areas after the last that has elements are made only for a plan.
#[derive(Default)]
pub(super) struct Varying(usize);

impl Blocks for Varying {
    type Lengths = Vec<usize>;

    #[inline(always)]
    fn has_data(&self, areas: &Areas) -> bool {
        !areas.is_empty()
    }

    #[inline(always)]
    fn lengths(self, areas: &mut Areas) -> Vec<usize> {
        if self.0 == 0 {
            // The plan ignores it. An empty vector would give `memcmp` a dangling pointer when the plan is looked up,
            // and with AVX-512 that takes over 100 ns.
            return vec![0];
        }
        if areas.len() < self.0 {
            areas.resize(self.0, Buffer::EMPTY);
        }
        areas.iter().map(Buffer::len).collect()
    }
}

/// One side of a collective. The default does not exist.
#[derive(Default)]
pub(super) struct Side<B> {
    areas: Areas,
    blocks: B,
}

impl Side<usize> {
    /// Blocks of `count` elements, end to end.
    #[inline(always)]
    pub fn uniform(Elements { address, count, datatype }: Elements, blocks: usize) -> Result<Self> {
        let len = datatype.packed_len(count)?;
        Ok(Self { areas: [address.buffer(count.saturating_mul(blocks), &datatype)?].into(), blocks: len })
    }

    /// Where a block begins, if it has data and is contiguous.
    #[inline(always)]
    fn block(&self, index: u32) -> Option<*mut u8> {
        let offset = index as usize * self.blocks;
        Some(self.areas.first().filter(|area| offset < area.len())?.address()?.wrapping_add(offset))
    }

    /// As [`Self::uniform`], unless this rank ignores the buffer.
    #[inline(always)]
    fn unless(is_ignored: bool, buf: LazyElements, blocks: usize) -> Result<Self> {
        if is_ignored { Ok(Self::default()) } else { Self::uniform(buf.decode()?, blocks) }
    }
}

impl Side<Varying> {
    /// Blocks whose displacements count extents of one datatype.
    #[inline(always)]
    pub fn varied(
        Varied { address, counts, displs, types: datatype }: Varied,
        blocks: usize,
    ) -> Result<Self> {
        let extent = datatype.map.extent() as i64;
        let displ = displs.reader(blocks)?;
        datatype.require_committed()?;
        Self::of(
            counts,
            blocks,
            #[inline(always)]
            |index, count| {
                let displ = displ(index);
                let offset = displ.checked_mul(extent).ok_or_else(move || {
                    error!(Arg, "a displacement of {displ} elements is beyond any address")
                })?;
                address.buffer_at(offset as isize, count, &datatype)
            },
        )
    }

    /// As [`Self::varied`], unless this rank ignores the buffer.
    #[inline(always)]
    fn varied_unless(is_ignored: bool, buf: LazyVaried, blocks: usize) -> Result<Self> {
        if is_ignored { Ok(Self::default()) } else { Self::varied(buf.decode()?, blocks) }
    }

    /// Blocks with a datatype each, whose displacements count bytes. An empty block needs no datatype.
    pub fn mixed(cx: &impl Caller, buf: Varied<Datatypes>, blocks: usize) -> Result<Self> {
        let Varied { address, counts, displs, types } = buf;
        let displ = displs.reader(blocks)?;
        let (name, types) = (types.argument.name, types.cells(blocks)?);
        Self::of(counts, blocks, |index, count| {
            address.buffer_at(displ(index) as isize, count, &*cx.datatype(types[index].get(), name)?)
        })
    }

    /// Where a block begins, if it has data and is contiguous.
    #[inline(always)]
    fn block(&self, index: u32) -> Option<*mut u8> {
        self.areas.get(index as usize).filter(|area| !area.is_empty())?.address()
    }

    fn len(&self, index: u32) -> usize {
        self.areas.get(index as usize).map_or(0, Buffer::len)
    }

    /// `block` is given the index and the count of each that has elements.
    #[inline(always)]
    fn of(counts: Integers, blocks: usize, block: impl Fn(usize, usize) -> Result<Buffer>) -> Result<Self> {
        let (count, mut areas) = (counts.count_reader(blocks)?, Vec::new());
        for index in 0..blocks {
            let count @ 1.. = count(index)? else { continue };
            if areas.is_empty() {
                areas = Vec::with_capacity(blocks);
            }
            while areas.len() < index {
                areas.push(Buffer::EMPTY);
            }
            areas.push(block(index, count)?);
        }
        Ok(Self { areas: Areas::from_vec(areas), blocks: Varying(blocks) })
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
    pub fn of(comm: &impl Communicator, root: Root, leaf_buffer: Option<Address>) -> Result<Self> {
        let (count, inter) = (comm.peer_count(), comm.is_inter());
        let (is_root, is_leaf) = match root {
            Root::Rank(root) if root < count => (!inter && root == comm.rank(), true),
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
}

/// Whether a collective with no root is in place.
#[inline(always)]
pub(super) fn is_in_place(comm: &impl Communicator, sendbuf: Address) -> Result<bool> {
    let in_place = sendbuf.is_in_place();
    ensure!(
        !in_place || !comm.is_inter(),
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
#[inline(always)]
pub(super) fn exchange<C: Caller, S: Blocks, R: Blocks>(
    cx: &C,
    comm: C::Comm,
    form: Form,
    mut send: Side<S>,
    mut receive: Side<R>,
    collective: impl FnOnce(S::Lengths, R::Lengths) -> Collective,
) -> Result {
    let has_data = send.blocks.has_data(&send.areas) || receive.blocks.has_data(&receive.areas);
    if !has_data && may_leave_out(&comm, form) {
        return Ok(());
    }
    let collective =
        collective(send.blocks.lengths(&mut send.areas), receive.blocks.lengths(&mut receive.areas));
    cx.run(comm, form, collective, send.areas, receive.areas, None)
}

fn peers(comm: &impl Communicator) -> usize {
    comm.peer_count() as usize
}

#[inline(always)]
pub fn barrier<C: Caller>(cx: &C, comm: C::Comm, form: Form) -> Result {
    cx.run(comm, form, Collective::Barrier, Areas::new(), Areas::new(), None)
}

/// The part of a rank whose root is `MPI_PROC_NULL`. It only counts the call, and ignores its other arguments.
#[cold]
pub(super) fn take_no_part<C: Caller>(cx: &C, comm: C::Comm, form: Form) -> Result {
    cx.run(comm, form, Collective::Bcast { root: Root::ProcNull, len: 0 }, Areas::new(), Areas::new(), None)
}

#[inline(always)]
pub fn bcast<C: Caller>(cx: &C, buffer: LazyElements, root: Root, comm: C::Comm, form: Form) -> Result {
    Role::of(&comm, root, None)?;
    if root == Root::ProcNull {
        return take_no_part(cx, comm, form);
    }
    let data = Side::uniform(buffer.decode()?, 1)?;
    exchange(cx, comm, form, Side::<usize>::default(), data, |_, len| Collective::Bcast { root, len })
}

#[inline(always)]
pub fn gather<C: Caller>(
    cx: &C,
    send: LazyElements,
    recv: LazyElements,
    root: Root,
    comm: C::Comm,
    form: Form,
) -> Result {
    let role @ Role { in_place, .. } = Role::of(&comm, root, Some(send.address))?;
    let send = Side::unless(!role.is_leaf, send, 1)?;
    let recv = Side::unless(!role.is_root, recv, peers(&comm))?;
    require_apart(send.block(0), recv.block(comm.rank()))?;
    exchange(cx, comm, form, send, recv, |send, receive| Collective::Gather { root, send, receive, in_place })
}

#[inline(always)]
pub fn gatherv<C: Caller>(
    cx: &C,
    send: LazyElements,
    recv: LazyVaried,
    root: Root,
    comm: C::Comm,
    form: Form,
) -> Result {
    let role = Role::of(&comm, root, Some(send.address))?;
    let recv = Side::varied_unless(!role.is_root, recv, peers(&comm))?;
    // A root that asks nothing of itself may pass any count, as in MPICH and Open MPI.
    let in_place = role.in_place || role.is_root && role.is_leaf && recv.len(comm.rank()) == 0;
    let send = Side::unless(in_place || !role.is_leaf, send, 1)?;
    require_apart(send.block(0), recv.block(comm.rank()))?;
    exchange(cx, comm, form, send, recv, |send, receive| Collective::Gatherv {
        root,
        send,
        receive,
        in_place,
    })
}

#[inline(always)]
pub fn scatter<C: Caller>(
    cx: &C,
    send: LazyElements,
    recv: LazyElements,
    root: Root,
    comm: C::Comm,
    form: Form,
) -> Result {
    let role @ Role { in_place, .. } = Role::of(&comm, root, Some(recv.address))?;
    let send = Side::unless(!role.is_root, send, peers(&comm))?;
    let recv = Side::unless(!role.is_leaf, recv, 1)?;
    require_apart(send.block(comm.rank()), recv.block(0))?;
    exchange(cx, comm, form, send, recv, |send, receive| Collective::Scatter {
        root,
        send,
        receive,
        in_place,
    })
}

pub fn scatterv<C: Caller>(
    cx: &C,
    send: LazyVaried,
    recv: LazyElements,
    root: Root,
    comm: C::Comm,
    form: Form,
) -> Result {
    let role @ Role { in_place, .. } = Role::of(&comm, root, Some(recv.address))?;
    let send = Side::varied_unless(!role.is_root, send, peers(&comm))?;
    let recv = Side::unless(!role.is_leaf, recv, 1)?;
    require_apart(send.block(comm.rank()), recv.block(0))?;
    exchange(cx, comm, form, send, recv, |send, receive| Collective::Scatterv {
        root,
        send,
        receive,
        in_place,
    })
}

#[inline(always)]
pub fn allgather<C: Caller>(cx: &C, send: LazyElements, recv: Elements, comm: C::Comm, form: Form) -> Result {
    let in_place = is_in_place(&comm, send.address)?;
    let send = Side::unless(in_place, send, 1)?;
    let recv = Side::uniform(recv, peers(&comm))?;
    require_apart(send.block(0), recv.block(comm.rank()))?;
    exchange(cx, comm, form, send, recv, |send, receive| Collective::Allgather { send, receive, in_place })
}

pub fn allgatherv<C: Caller>(cx: &C, send: LazyElements, recv: Varied, comm: C::Comm, form: Form) -> Result {
    let in_place = is_in_place(&comm, send.address)?;
    let send = Side::unless(in_place, send, 1)?;
    let recv = Side::varied(recv, peers(&comm))?;
    require_apart(send.block(0), recv.block(comm.rank()))?;
    exchange(cx, comm, form, send, recv, |send, receive| Collective::Allgatherv { send, receive, in_place })
}

#[inline(always)]
pub fn alltoall<C: Caller>(cx: &C, send: LazyElements, recv: Elements, comm: C::Comm, form: Form) -> Result {
    let in_place = is_in_place(&comm, send.address)?;
    let send = Side::unless(in_place, send, peers(&comm))?;
    let recv = Side::uniform(recv, peers(&comm))?;
    require_apart(send.block(comm.rank()), recv.block(comm.rank()))?;
    exchange(cx, comm, form, send, recv, |send, receive| Collective::Alltoall { send, receive, in_place })
}

pub fn alltoallv<C: Caller>(cx: &C, send: LazyVaried, recv: Varied, comm: C::Comm, form: Form) -> Result {
    let in_place = is_in_place(&comm, send.address)?;
    let send = Side::varied_unless(in_place, send, peers(&comm))?;
    let recv = Side::varied(recv, peers(&comm))?;
    all_to_all(cx, comm, form, send, recv, in_place)
}

pub fn alltoallw<C: Caller>(
    cx: &C,
    send: LazyVaried<Datatypes>,
    recv: Varied<Datatypes>,
    comm: C::Comm,
    form: Form,
) -> Result {
    let in_place = is_in_place(&comm, send.address)?;
    let send = if in_place { Side::default() } else { Side::mixed(cx, send.decode()?, peers(&comm))? };
    let recv = Side::mixed(cx, recv, peers(&comm))?;
    all_to_all(cx, comm, form, send, recv, in_place)
}

#[inline(always)]
fn all_to_all<C: Caller>(
    cx: &C,
    comm: C::Comm,
    form: Form,
    mut send: Side<Varying>,
    mut recv: Side<Varying>,
    in_place: bool,
) -> Result {
    // Programs exchange within one array, where the block that a rank keeps already lies in its place.
    let (own, is_shared) =
        (comm.rank(), |rank| send.block(rank).is_some_and(|it| Some(it) == recv.block(rank)));
    if !comm.is_inter()
        && is_shared(own)
        && send.len(own) <= recv.len(own)
        && (0..comm.size()).all(|rank| rank == own || !is_shared(rank))
    {
        (send.areas[own as usize], recv.areas[own as usize]) = (Buffer::EMPTY, Buffer::EMPTY);
    }
    require_apart(send.block(comm.rank()), recv.block(comm.rank()))?;
    exchange(cx, comm, form, send, recv, |send, receive| Collective::Alltoallv { send, receive, in_place })
}
