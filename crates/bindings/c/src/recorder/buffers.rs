//! What holds each buffer of a call, so that the checker can compare the two.

use std::rc::Rc;

use rustc_hash::FxHashSet;
use tutti_datatype::Constructor;
use tutti_journal::routine::{Kind, Name, Row};
use tutti_journal::{BufferUse, Data, Record};
use tutti_objects::{Datatype, Origin};
use tutti_site::StorageFinder;

use super::{Arguments, RecordedCall, Recorder, collective};
use crate::handle::Handle;

/// How many buffers are remembered, so that a loop has each of its own looked up once.
const MAX_SEEN: usize = 1 << 14;

/// How many blocks are looked up of a buffer that has one for each rank.
const MAX_BLOCKS: usize = 16;

#[derive(Default)]
pub struct Buffers {
    finder: Option<StorageFinder>,
    /// Their sites, addresses, counts and datatypes.
    seen: FxHashSet<(u32, u64, u64, u32)>,
}

/// The buffers that a call uses, with the names of their parameters.
fn buffers(args: &Arguments) -> Vec<(Name, Data)> {
    if collective::moves_data(args.row()) {
        let names = match args.row() {
            Row::Bcast => [Name::Buffer; 2],
            _ => [if args.is_in_place(Name::Sendbuf) { Name::Recvbuf } else { Name::Sendbuf }, Name::Recvbuf],
        };
        let sides = names.into_iter().zip(collective::memory(args).unwrap_or_default());
        return sides
            .flat_map(|(name, all)| all.into_iter().rev().take(MAX_BLOCKS).map(move |it| (name, it)))
            .collect();
    }
    if let Row::WinCreate | Row::WinAttach = args.row() {
        let bytes = args.elements(args.word(Name::Base), args.int(Name::Size), Handle::new(abi::MPI_BYTE));
        return Vec::from_iter(bytes.map(|data| (Name::Base, data)));
    }
    let is_buffer = |&(_, (kind, _)): &_| matches!(kind, Kind::Buffer | Kind::BufferOut | Kind::BufferInout);
    let buffers = args.parameters().enumerate().filter(is_buffer);
    buffers.filter_map(|(place, (_, name))| Some((name, described(args, place, name)?))).collect()
}

/// A buffer that the next parameters describe, unless the call ignores it.
fn described(args: &Arguments, place: usize, buffer: Name) -> Option<Data> {
    let mut later = args.parameters().skip(place + 1);
    let peer = later.clone().find(|(kind, _)| matches!(kind, Kind::Dest | Kind::Source));
    let is_ignored = peer.is_some_and(|(_, name)| args.int(name) == abi::MPI_PROC_NULL.into())
        || buffer == Name::OriginAddr && args.operation().as_deref() == Some("MPI_NO_OP")
        || args.pointee::<tutti_objects::Message>(Name::Message) == Some(abi::MPI_MESSAGE_NO_PROC);
    let (count, datatype) = match (args.row(), later.next()?, later.next()?) {
        _ if is_ignored => return None,
        (Row::FetchAndOp | Row::CompareAndSwap, ..) => (1, Name::Datatype),
        (Row::PsendInit | Row::PrecvInit, ..) => {
            (args.int(Name::Partitions).checked_mul(args.int(Name::Count))?, Name::Datatype)
        }
        (Row::ReduceLocal, ..) => (args.int(Name::Count), Name::Datatype),
        (_, (Kind::Count, count), (Kind::Datatype, datatype)) => (args.int(count), datatype),
        _ => return None,
    };
    args.elements(args.word(buffer), count, args.handle(datatype))
}

/// Whether no displacement in a datatype is in bytes, as the distance between two variables would be.
fn is_one_object(mut datatype: &Rc<Datatype>) -> bool {
    use Constructor::*;
    loop {
        let Origin::Built { constructor, .. } = &datatype.origin else { return true };
        datatype = match constructor {
            Hvector { .. } | Hindexed { .. } | HindexedBlock { .. } | Struct { .. } => return false,
            F90Real { .. } | F90Complex { .. } | F90Integer { .. } => return true,
            Dup { old } | Contiguous { old, .. } | Vector { old, .. } | Resized { old, .. } => old,
            Indexed { old, .. } | IndexedBlock { old, .. } | Subarray { old, .. } | Darray { old, .. } => old,
        };
    }
}

impl Recorder {
    /// Comes before the call, which may crash on a buffer that is too small.
    pub(super) fn locate_buffers(&mut self, call: &mut RecordedCall) {
        for (name, data) in buffers(&call.args).into_iter().filter(|(_, data)| data.bytes > 0) {
            self.locate_buffer(call, name, data);
        }
    }

    fn locate_buffer(&mut self, call: &mut RecordedCall, name: Name, data: Data) -> Option<()> {
        let (at, Buffers { finder, seen }) = (self.output.locate(&mut call.at), &mut self.buffers);
        if seen.len() == MAX_SEEN {
            seen.clear();
        }
        seen.insert((at.site, data.address, data.count, data.datatype)).then_some(())?;
        let datatype = call.args.mpi.find::<Datatype>(Handle::new(data.datatype))?;
        let (start, len) = datatype.map.span(data.count as usize).ok()?;
        let start = (data.address as usize).wrapping_add_signed(start);
        let storage = finder.get_or_insert_default().find(start..start.checked_add(len)?)?;
        self.output.describe_type(call.args.mpi, &data);
        let (parameter, is_one_object) = (name.to_string(), is_one_object(&datatype));
        self.output.write(&Record::Buffer(BufferUse { at, parameter, data, is_one_object, storage }));
        Some(())
    }
}
