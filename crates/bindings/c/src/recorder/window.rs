//! One-sided operations, and their epochs.

use rustc_hash::FxHashMap;
use tutti_journal::routine::Name::{self, *};
use tutti_journal::routine::{Form, Row};
use tutti_journal::{Access, At, Data, Record, Sync};
use tutti_rma::Window;

use super::checksum::{self, Checksum};
use super::{Arguments, RecordedCall, Recorder};

/// How many origin buffers of one epoch get a checksum.
const MAX_CHECKSUMS: usize = 4096;

/// By window, the origin buffers that are in use, each with its target.
#[derive(Default)]
pub struct Checksums(FxHashMap<u32, Vec<(u32, Checksum)>>);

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
    pub(super) fn check_origins(&mut self, call: &mut RecordedCall) -> Option<()> {
        let (args, handle) = (call.args, call.args.handle::<Window>(Win).bits());
        let checksums = self.windows.0.get_mut(&handle)?;
        let target = sync(&args, &*args.object(Win)?)?.completes_locally()?;
        let ended = checksums.extract_if(.., |(rank, _)| target.is_none_or(|target| target == *rank));
        ended.for_each(|(_, checksum)| checksum.check(&mut self.output, &mut call.at));
        checksums.is_empty().then(|| self.windows.0.remove(&handle)).map(drop)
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
        // A request ends the use of a buffer too, and another thread's flush may have done so already.
        if self.output.recording.check
            && args.form() == Form::Blocking
            && result.is_none()
            && self.threads.is_alone()
        {
            let checksums = self.windows.0.entry(handle).or_default();
            let sent = origin
                .filter(|_| checksums.len() < MAX_CHECKSUMS)
                .and_then(|it| checksum::buffer(args.mpi, &it));
            checksums.extend(sent.map(|data| (rank, Checksum::new(data, at))));
        }
        let request = args.pointee::<tutti_objects::Request>(Request).filter(|_| self.output.recording.check);
        let op = request.and_then(|request| self.requests.add_op(request));
        Some(Access { op, at, window: handle, rank, operation, target, origin, result })
    }
}
