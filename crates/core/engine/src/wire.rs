//! The packets that engines exchange, and their form as frames.
//!
//! A header is seven words: the kind, then six that depend on it.

use tutti_error::Class;
use tutti_gpu::Uuid;
use tutti_transport::{Frame, Header, RemoteKey};

use crate::faults::{Cause, Closure};
use crate::op::OpId;
use crate::{Context, Envelope};

/// A sender's number for one message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Serial(pub u32);

/// What an RTS announces.
#[derive(Clone, Copy, Debug)]
pub enum Source {
    /// So many bytes, which only it can get at.
    Unregistered(usize),
    /// So many bytes, which the receiver can also take by itself.
    Registered(usize, RemoteKey),
    /// So many bytes on a GPU of the receiver's host.
    OnGpu(usize),
    /// Nothing, since it could not produce the data.
    Failure(Class),
    /// So many bytes, which a simulated network holds.
    Simulated(usize),
}

impl Source {
    pub fn len(self) -> usize {
        match self {
            Self::Unregistered(len) | Self::Registered(len, _) | Self::OnGpu(len) | Self::Simulated(len) => {
                len
            }
            Self::Failure(_) => 0,
        }
    }

    fn words(self) -> Trailer {
        match self {
            Self::Unregistered(len) => [0, len as u64, 0, 0],
            Self::Registered(len, RemoteKey([first, second])) => [1, len as u64, first, second],
            Self::Failure(class) => [2, class as u64, 0, 0],
            Self::Simulated(len) => [3, len as u64, 0, 0],
            Self::OnGpu(len) => [4, len as u64, 0, 0],
        }
    }

    fn from_words([kind, len, first, second]: Trailer) -> Self {
        match kind {
            0 => Self::Unregistered(len as usize),
            1 => Self::Registered(len as usize, RemoteKey([first, second])),
            2 => Self::Failure(Class::ALL[len as usize]),
            3 => Self::Simulated(len as usize),
            _ => Self::OnGpu(len as usize),
        }
    }
}

/// The payload of a packet that carries no user data.
type Trailer = [u64; 4];

#[derive(Clone, Copy, Debug)]
pub enum Packet {
    /// A message of `len` bytes begins. If it is synchronous, its match is answered with `Fin`.
    Eager { envelope: Envelope, serial: Serial, len: u32, synchronous: bool },
    /// The sender's last eager message goes on.
    More,
    /// Request to send: a message waits at its sender.
    Rts { envelope: Envelope, serial: Serial, data: Source },
    /// Clear to send: the receiver asks for the first `len` bytes, and needs no more than those.
    /// If the sender `awaits_fin`, the receiver may also get them itself.
    Cts { serial: Serial, len: usize, awaits_fin: bool },
    /// The receiver asks the sender to put the first `len` bytes into its buffer.
    PutRequest { serial: Serial, receive: OpId, len: usize, key: RemoteKey },
    /// The answer. Unless it `is_done`, the receiver must ask in another way.
    PutReply { serial: Serial, receive: OpId, is_done: bool },
    /// Streamed bytes, as payload.
    Data { serial: Serial, offset: usize },
    /// The sender cannot stream the rest of its present message, since its GPU has failed.
    Abort { class: Class },
    /// A receiver on a GPU asks for memory to map, with the start of `len` bytes from `offset` on.
    ChunkRequest { serial: Serial, offset: usize, len: usize, gpu: Uuid },
    /// The answer. Its payload is the export of memory with `len` bytes, or is empty if the sender has none.
    Chunk { serial: Serial, len: usize },
    /// The message is matched, and nothing more is needed from its sender.
    Fin { serial: Serial },
    /// The sender wants an unmatched message dropped.
    Cancel { serial: Serial },
    /// The answer to `Cancel`.
    CancelReply { serial: Serial, cancelled: bool },
    /// The sender has closed the context of a message, and wants that dropped unless it has been matched.
    Withdraw { serial: Serial, closure: Closure },
    /// The receiver has dropped a message, since either side has closed its context.
    Refuse { serial: Serial, closure: Closure },
    /// The receiver holds too much, and wants only RTSs; or it has room again.
    Pause { paused: bool },
    /// The sender has opened a [shard](crate::shards), whose address is the payload.
    Invite { shard: u8 },
    /// The sender's further messages of a shard take the shard's own channel.
    Switch { shard: u8 },
    /// What follows on a shard's channel waits for the sender's `Switch`.
    Hold,
    /// A whole message has crossed a simulated network, as payload.
    Simulated { receive: OpId },
}

const EAGER: u32 = 0;
const EAGER_SYNCHRONOUS: u32 = 1;
const MORE: u32 = 2;
const RTS: u32 = 3;
const CTS: u32 = 4;
const DATA: u32 = 5;
const FIN: u32 = 6;
const CANCEL: u32 = 7;
const CANCEL_REPLY: u32 = 8;
const PAUSE: u32 = 9;
const SIMULATED: u32 = 10;
const PUT_REQUEST: u32 = 11;
const PUT_REPLY: u32 = 12;
const ABORT: u32 = 13;
const CHUNK_REQUEST: u32 = 14;
const CHUNK: u32 = 15;
const INVITE: u32 = 16;
const SWITCH: u32 = 17;
const HOLD: u32 = 18;
const WITHDRAW: u32 = 19;
const REFUSE: u32 = 20;

impl Packet {
    #[inline(always)]
    pub fn header(&self) -> Header {
        let words =
            |kind, wide: u64, [a, b, c, d]: [u32; 4]| [kind, wide as u32, (wide >> 32) as u32, a, b, c, d];
        match *self {
            Self::Eager { envelope: Envelope { context, source, tag }, serial, len, synchronous } => words(
                if synchronous { EAGER_SYNCHRONOUS } else { EAGER },
                context.0,
                [source, tag, serial.0, len],
            ),
            Self::More => words(MORE, 0, [0; 4]),
            Self::Rts { envelope: Envelope { context, source, tag }, serial, .. } => {
                words(RTS, context.0, [source, tag, serial.0, 0])
            }
            Self::Cts { serial, len, awaits_fin } => {
                words(CTS, len as u64, [0, 0, serial.0, awaits_fin.into()])
            }
            Self::PutRequest { serial, receive, len, .. } => {
                words(PUT_REQUEST, len as u64, [0, 0, serial.0, receive.0])
            }
            Self::PutReply { serial, receive, is_done } => {
                words(PUT_REPLY, is_done.into(), [0, 0, serial.0, receive.0])
            }
            Self::Data { serial, offset } => words(DATA, offset as u64, [0, 0, serial.0, 0]),
            Self::Abort { class } => words(ABORT, 0, [0, 0, 0, class as u32]),
            Self::ChunkRequest { serial, len, .. } => words(CHUNK_REQUEST, len as u64, [0, 0, serial.0, 0]),
            Self::Chunk { serial, len } => words(CHUNK, len as u64, [0, 0, serial.0, 0]),
            Self::Fin { serial } => words(FIN, 0, [0, 0, serial.0, 0]),
            Self::Cancel { serial } => words(CANCEL, 0, [0, 0, serial.0, 0]),
            Self::CancelReply { serial, cancelled } => {
                words(CANCEL_REPLY, cancelled.into(), [0, 0, serial.0, 0])
            }
            Self::Withdraw { serial, closure } => {
                words(WITHDRAW, closure.comm.0, [0, 0, serial.0, closure.cause as u32])
            }
            Self::Refuse { serial, closure } => {
                words(REFUSE, closure.comm.0, [0, 0, serial.0, closure.cause as u32])
            }
            Self::Pause { paused } => words(PAUSE, paused.into(), [0; 4]),
            Self::Invite { shard } => words(INVITE, shard.into(), [0; 4]),
            Self::Switch { shard } => words(SWITCH, shard.into(), [0; 4]),
            Self::Hold => words(HOLD, 0, [0; 4]),
            Self::Simulated { receive } => words(SIMULATED, 0, [0, 0, 0, receive.0]),
        }
    }

    pub fn trailer(&self) -> Trailer {
        match *self {
            Self::Rts { data, .. } => data.words(),
            Self::PutRequest { key: RemoteKey([first, second]), .. } => [first, second, 0, 0],
            Self::ChunkRequest { offset, gpu, .. } => {
                let [first, second]: [u64; 2] = zerocopy::transmute!(gpu);
                [first, second, offset as u64, 0]
            }
            _ => [0; 4],
        }
    }

    #[inline(always)]
    pub fn decode(frame: &Frame) -> Self {
        let [kind, low, high, source, tag, serial, last] = frame.header;
        let wide = u64::from(high) << 32 | u64::from(low);
        let (envelope, serial) = (Envelope { context: Context(wide), source, tag }, Serial(serial));
        let trailer = || {
            assert!(frame.len == size_of::<Trailer>());
            // SAFETY: the payload has just been seen to be long enough.
            unsafe { frame.payload.cast::<Trailer>().read_unaligned() }
        };
        let closure = || Closure {
            cause: if last == Cause::Death as u32 { Cause::Death } else { Cause::Revocation },
            comm: Context(wide),
        };
        match kind {
            EAGER | EAGER_SYNCHRONOUS => {
                Self::Eager { envelope, serial, len: last, synchronous: kind != EAGER }
            }
            MORE => Self::More,
            RTS => Self::Rts { envelope, serial, data: Source::from_words(trailer()) },
            CTS => Self::Cts { serial, len: wide as usize, awaits_fin: last != 0 },
            PUT_REQUEST => {
                let key = RemoteKey([trailer()[0], trailer()[1]]);
                Self::PutRequest { serial, receive: OpId(last), len: wide as usize, key }
            }
            PUT_REPLY => Self::PutReply { serial, receive: OpId(last), is_done: wide != 0 },
            DATA => Self::Data { serial, offset: wide as usize },
            ABORT => Self::Abort { class: Class::ALL[last as usize] },
            CHUNK_REQUEST => {
                let [first, second, offset, _] = trailer();
                let gpu = zerocopy::transmute!([first, second]);
                Self::ChunkRequest { serial, offset: offset as usize, len: wide as usize, gpu }
            }
            CHUNK => Self::Chunk { serial, len: wide as usize },
            FIN => Self::Fin { serial },
            CANCEL => Self::Cancel { serial },
            CANCEL_REPLY => Self::CancelReply { serial, cancelled: wide != 0 },
            WITHDRAW => Self::Withdraw { serial, closure: closure() },
            REFUSE => Self::Refuse { serial, closure: closure() },
            PAUSE => Self::Pause { paused: wide != 0 },
            INVITE => Self::Invite { shard: wide as u8 },
            SWITCH => Self::Switch { shard: wide as u8 },
            HOLD => Self::Hold,
            SIMULATED => Self::Simulated { receive: OpId(last) },
            _ => panic!("a peer sent a frame of unknown kind {kind}"),
        }
    }
}
