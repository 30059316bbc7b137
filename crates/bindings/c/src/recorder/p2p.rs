//! Sends, receives and probes.

use rustc_hash::FxHashMap;
use tutti_journal::routine::Name::{self, *};
use tutti_journal::routine::{Form, Kind, Row};
use tutti_journal::{Choice, Data, OpId, Record, Transfer};

use super::requests::Operation;
use super::{Arguments, RecordedCall, Recorder, checksum};

const BUFFER: [Name; 3] = [Buf, Count, Datatype];

/// What later receives must know of earlier calls.
#[derive(Default)]
pub struct Probes {
    /// By communicator and source, the probes that have happened to find a message.
    choices: FxHashMap<(u32, u32), Choice>,
    /// By their handles, the messages of matching probes.
    matched: FxHashMap<u32, OpId>,
    /// How many partitioned requests there have been of a direction, communicator, peer and tag.
    pairs: FxHashMap<(bool, u32, Option<u32>, Option<u32>), u32>,
}

/// The parameters of one direction: its buffer, rank and tag.
type Half = Option<([Name; 3], Name, Name)>;

/// What a row sends, and what it receives.
#[inline(always)]
fn halves(row: Row) -> [Half; 2] {
    match row {
        Row::Send | Row::Ssend | Row::Bsend | Row::Rsend | Row::PsendInit => {
            [Some((BUFFER, Dest, Tag)), None]
        }
        Row::Recv => [None, Some((BUFFER, Source, Tag))],
        Row::PrecvInit => [None, Some((BUFFER, Dest, Tag))],
        Row::Sendrecv | Row::Isendrecv => [
            Some(([Sendbuf, Sendcount, Sendtype], Dest, Sendtag)),
            Some(([Recvbuf, Recvcount, Recvtype], Source, Recvtag)),
        ],
        Row::SendrecvReplace | Row::IsendrecvReplace => {
            [Some((BUFFER, Dest, Sendtag)), Some((BUFFER, Source, Recvtag))]
        }
        _ => [None, None],
    }
}

#[inline(always)]
fn data(args: &Arguments, [buffer, count, datatype]: [Name; 3]) -> Option<Data> {
    let is_partitioned = matches!(args.row(), Row::PsendInit | Row::PrecvInit);
    let count = args.int(count).saturating_mul(if is_partitioned { args.int(Partitions) } else { 1 });
    args.elements(args.word(buffer), count, args.handle(datatype))
}

/// What a call sends, or reads from or writes to a file.
#[inline(always)]
pub fn bytes(args: &Arguments) -> Option<u64> {
    match halves(args.row()) {
        [Some((_, dest, _)), _] if args.int(dest) < 0 => Some(0),
        [Some((buffer, ..)), _] => Some(data(args, buffer)?.bytes),
        _ if args.routine.description().kinds[0] == Kind::File => Some(args.data(BUFFER)?.bytes),
        _ => None,
    }
}

/// A rank or tag, or `Some(None)` for the wildcard if there is one.
fn pattern(args: &Arguments, name: Name, wildcard: Option<i32>) -> Option<Option<u32>> {
    if wildcard.map(i64::from) == Some(args.int(name)) {
        Some(None)
    } else {
        args.non_negative(name).map(Some)
    }
}

impl Recorder {
    pub(super) fn transfers(&mut self, call: &mut RecordedCall) -> Option<Vec<Operation>> {
        let args = call.args;
        if let Row::Mrecv | Row::Imrecv = args.row() {
            let data = args.data(BUFFER)?;
            let op = self.probes.matched.remove(call.handles.first()?)?;
            self.output.describe_type(args.mpi, &data);
            let record = Record::Claim { op, at: self.output.locate(&mut call.at), data };
            return Some(vec![Operation { record, sent: Vec::new() }]);
        }
        let halves = halves(args.row()).into_iter().zip([true, false]);
        Some(halves.filter_map(|(half, is_send)| self.transfer(call, half, is_send)).collect())
    }

    fn transfer(&mut self, call: &mut RecordedCall, half: Half, is_send: bool) -> Option<Operation> {
        let (args, (buffer, peer, tag)) = (call.args, half?);
        let (comm, data) = (args.object::<tutti_objects::Comm>(Comm)?, data(&args, buffer)?);
        let peer = pattern(&args, peer, (!is_send).then_some(abi::MPI_ANY_SOURCE))?;
        let tag = pattern(&args, tag, (!is_send).then_some(abi::MPI_ANY_TAG))?;
        peer.is_none_or(|peer| peer < comm.peer_count()).then_some(())?;

        let handle = args.handle::<tutti_objects::Comm>(Comm).bits();
        self.output.describe_comm(handle, &comm, &*comm);
        self.output.describe_type(args.mpi, &data);
        let pair = match args.row() {
            Row::PsendInit | Row::PrecvInit => {
                *self.probes.pairs.entry((is_send, handle, peer, tag)).and_modify(|it| *it += 1).or_insert(1)
            }
            _ => 0,
        };
        let chosen =
            peer.filter(|_| !is_send).and_then(|source| self.probes.choices.remove(&(handle, source)));
        let at = self.output.locate(&mut call.at);
        let transfer = Transfer { op: 0, at, comm: handle, peer, tag, pair, chosen, data };
        let is_read_later = is_send && args.form() != Form::Blocking && args.row() != Row::IsendrecvReplace;
        let sent = (is_read_later && self.output.recording.check)
            .then(|| checksum::buffer(args.mpi, &data))
            .flatten();
        let record = if is_send { Record::Send(transfer) } else { Record::Receive(transfer) };
        Some(Operation { record, sent: sent.into_iter().collect() })
    }

    pub(super) fn note_probe(&mut self, call: &mut RecordedCall) {
        let args = call.args;
        if !matches!(args.row(), Row::Probe | Row::Iprobe | Row::Mprobe | Row::Improbe)
            || args.found_nothing()
        {
            return;
        }
        let (status, handle) = (call.status(0), args.handle::<tutti_objects::Comm>(Comm).bits());
        let (Ok(source), Some(comm)) = (status.source.try_into(), args.object::<tutti_objects::Comm>(Comm))
        else {
            return;
        };
        let choice = Choice {
            at: self.output.locate(&mut call.at),
            source: args.non_negative(Source),
            tag: args.non_negative(Tag),
        };
        let chosen = (args.has(Flag) || choice.source.is_none()).then_some(choice);
        let Some(message) = args.pointee::<tutti_objects::Message>(Message) else {
            return self.probes.choices.extend(chosen.map(|choice| ((handle, source), choice)));
        };
        let (op, peer, tag) = (self.requests.next_op(), Some(source), Some(status.tag as u32));
        self.probes.matched.insert(message, op);
        self.output.describe_comm(handle, &comm, &*comm);
        let transfer =
            Transfer { op, at: choice.at, comm: handle, peer, tag, pair: 0, chosen, data: Data::default() };
        self.output.write(&Record::Receive(transfer));
    }
}
