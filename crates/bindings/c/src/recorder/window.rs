//! One-sided operations, and their epochs.

use rustc_hash::FxHashMap;
use tutti_journal::routine::Name::{self, *};
use tutti_journal::routine::Row;
use tutti_journal::{Access, Assertions, At, Data, Record, Sync};
use tutti_rma::Window;

use super::checksum::{self, Checksum};
use super::{Arguments, RecordedCall, Recorder};

/// How many origin buffers of one epoch get a checksum.
const MAX_CHECKSUMS: usize = 4096;

/// The origin buffers that are in use, by window.
#[derive(Default)]
pub struct Checksums(FxHashMap<u32, Vec<Origin>>);

struct Origin {
    rank: u32,
    request: Option<u32>,
    checksum: Checksum,
}

#[inline(always)]
#[rustfmt::skip]
fn is_access(row: Row) -> bool {
    use Row::*;
    matches!(
        row,
        Put | Get | Accumulate | GetAccumulate | FetchAndOp | CompareAndSwap
        | Rput | Rget | Raccumulate | RgetAccumulate
    )
}

#[rustfmt::skip]
pub fn is_sync(row: Row) -> bool {
    use Row::*;
    matches!(
        row,
        WinFence | WinPost | WinStart | WinComplete | WinWait | WinTest | WinLock | WinLockAll | WinUnlock
        | WinUnlockAll | WinFlush | WinFlushAll | WinFlushLocal | WinFlushLocalAll | WinSync
    )
}

/// A buffer of an access. The calls without counts have one element of one type.
fn data(args: &Arguments, names @ [buffer, ..]: [Name; 3]) -> Option<Data> {
    if args.has(Datatype) {
        args.elements(args.word(buffer), 1, args.handle(Datatype))
    } else {
        args.data(names)
    }
}

const TARGET: [Name; 3] = [TargetDisp, TargetCount, TargetDatatype];

#[inline(always)]
pub fn bytes(args: &Arguments) -> Option<u64> {
    (is_access(args.row()) && args.int(TargetRank) >= 0).then(|| Some(data(args, TARGET)?.bytes))?
}

fn sync(args: &Arguments, window: &Window) -> Option<Sync> {
    let rank = || args.non_negative(Rank).map(Some);
    let ranks = || {
        let group = args.object::<tutti_objects::Group>(Group)?;
        group.peers().map(|peer| window.comm.group.rank_of(peer)).collect::<Option<_>>()
    };
    Some(match args.row() {
        Row::WinFence => Sync::Fence,
        Row::WinPost => Sync::Post(ranks()?),
        Row::WinStart => Sync::Start(ranks()?),
        Row::WinComplete => Sync::Complete,
        Row::WinWait | Row::WinTest => Sync::Wait,
        Row::WinLock => {
            Sync::Lock { rank: rank()?, is_exclusive: args.int(LockType) == abi::MPI_LOCK_EXCLUSIVE.into() }
        }
        Row::WinLockAll => Sync::Lock { rank: None, is_exclusive: false },
        Row::WinUnlock => Sync::Unlock(rank()?),
        Row::WinUnlockAll => Sync::Unlock(None),
        Row::WinFlush => Sync::Flush(rank()?),
        Row::WinFlushAll => Sync::Flush(None),
        Row::WinFlushLocal => Sync::FlushLocal(rank()?),
        Row::WinFlushLocalAll => Sync::FlushLocal(None),
        Row::WinSync => Sync::Memory,
        _ => return None,
    })
}

impl Recorder {
    /// Comes before the call, since the next epoch of another rank may write an origin buffer before it returns.
    /// A buffer with a request is compared by the first call that may complete that.
    pub(super) fn check_origins(&mut self, call: &mut RecordedCall) {
        if self.windows.0.is_empty() {
            return;
        }
        let (args, window) = (call.args, call.args.handle::<Window>(Win).bits());
        let target = args.object(Win).and_then(|window| sync(&args, &window)?.completes_locally());
        let mut requests = call.handles.clone();
        requests.sort_unstable();
        for (&handle, origins) in
            self.windows.0.iter_mut().filter(|_| target.is_some() || !requests.is_empty())
        {
            let ended = origins.extract_if(.., |it| match target {
                Some(rank) => handle == window && rank.is_none_or(|rank| rank == it.rank),
                None => it.request.is_some_and(|request| requests.binary_search(&request).is_ok()),
            });
            ended.for_each(|it| it.checksum.check(&mut self.output, &mut call.at));
        }
        self.windows.0.retain(|_, origins| !origins.is_empty());
    }

    /// Comes before the fence, which lets the other ranks go on.
    pub(super) fn note_assertions(&mut self, call: &mut RecordedCall) -> Option<()> {
        let (args, handle) = (call.args, call.args.handle::<Window>(Win).bits());
        let window = (args.row() == Row::WinFence).then(|| args.object::<Window>(Win))??;
        let [no_store, no_put, no_precede, no_succeed] =
            [abi::MPI_MODE_NOSTORE, abi::MPI_MODE_NOPUT, abi::MPI_MODE_NOPRECEDE, abi::MPI_MODE_NOSUCCEED]
                .map(|mode| args.int(Assert) & i64::from(mode) != 0);
        self.output.describe_comm(handle, &window.comm, &*window);
        let at = self.output.locate(&mut call.at);
        self.output.write(&Record::Asserted(
            at,
            handle,
            Assertions { no_store, no_put, no_precede, no_succeed },
        ));
        Some(())
    }

    pub(super) fn note_window(&mut self, call: &mut RecordedCall) -> Option<()> {
        let (args, handle) = (call.args, call.args.handle::<Window>(Win).bits());
        let window = args.object::<Window>(Win)?;
        let record = if is_access(args.row()) {
            Record::Access(self.access(call, handle, &window)?)
        } else {
            (self.output.recording.check && !args.found_nothing()).then_some(())?;
            Record::Sync(At { time: call.end, ..call.at }, handle, sync(&args, &window)?)
        };
        self.output.describe_comm(handle, &window.comm, &*window);
        self.output.write(&record);
        Some(())
    }

    fn access(&mut self, call: &mut RecordedCall, handle: u32, window: &Window) -> Option<Access> {
        let args = call.args;
        let (rank, mut target) = (args.non_negative(TargetRank)?, data(&args, TARGET)?);
        target.address = target.address.wrapping_mul(window.disp_unit(rank).ok()? as u64);
        let operation = if args.has(CompareAddr) { Some("a comparison".into()) } else { args.operation() };
        let own = || data(&args, [OriginAddr, OriginCount, OriginDatatype]);
        let result = args.has(ResultAddr).then(|| data(&args, [ResultAddr, ResultCount, ResultDatatype]));
        let (origin, result) = match args.row() {
            Row::Get | Row::Rget => (None, own()),
            _ if operation.as_deref() == Some("MPI_NO_OP") => (None, result.flatten()),
            _ => (own(), result.flatten()),
        };
        for data in origin.iter().chain(&result).chain([&target]) {
            self.output.describe_type(args.mpi, data);
        }
        let at = self.output.locate(&mut call.at);
        let is_not_result = |it: &Data| result.is_none_or(|result| result.address != it.address);
        // The standard lets the result replace what it is compared with.
        let compare = args.has(CompareAddr).then(|| data(&args, [CompareAddr, Count, Datatype]));
        let compare = compare.flatten().filter(is_not_result);
        let request = args.pointee::<tutti_objects::Request>(Request).filter(|_| self.output.recording.check);
        // Another thread's flush may have ended the use of the buffers already.
        if self.output.recording.check && self.threads.is_alone() {
            let origins = self.windows.0.entry(handle).or_default();
            let sent = origin.into_iter().filter(is_not_result).chain(compare);
            let sent =
                sent.take(MAX_CHECKSUMS - origins.len()).filter_map(|it| checksum::buffer(args.mpi, &it));
            origins.extend(sent.map(|data| Origin { rank, request, checksum: Checksum::new(data, at) }));
        }
        let op = request.and_then(|request| self.requests.add_op(request));
        Some(Access { op, at, window: handle, rank, operation, target, origin, compare, result })
    }
}
