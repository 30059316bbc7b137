//! The packets that engines exchange, and their form as frames.
//!
//! A header is seven words: the kind, then six that depend on it. The kind takes the low byte of its word.
//! The other bytes are zero, and are kept for choosing among shards of the engine.

use tutti_error::Class;
use tutti_transport::{Exposure, Frame, Header};

use crate::op::OpId;
use crate::{Context, Envelope};

/// A sender's number for one message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Serial(pub u32);

/// What the sender of an offer holds.
#[derive(Clone, Copy, Debug)]
pub enum Remote {
    /// So many bytes, which only it can get at.
    Hidden(usize),
    /// So many bytes, which the receiver can also take by itself.
    Exposed(usize, Exposure),
    /// Nothing, since it could not produce the data.
    Failure(Class),
    /// So many bytes, which a simulated network holds.
    Simulated(usize),
}

impl Remote {
    pub fn len(self) -> usize {
        match self {
            Self::Hidden(len) | Self::Exposed(len, _) | Self::Simulated(len) => len,
            Self::Failure(_) => 0,
        }
    }

    fn words(self) -> Trailer {
        match self {
            Self::Hidden(len) => [0, len as u64, 0, 0],
            Self::Exposed(len, Exposure([first, second])) => [1, len as u64, first, second],
            Self::Failure(class) => [2, class as u64, 0, 0],
            Self::Simulated(len) => [3, len as u64, 0, 0],
        }
    }

    fn from_words([kind, len, first, second]: Trailer) -> Self {
        match kind {
            0 => Self::Hidden(len as usize),
            1 => Self::Exposed(len as usize, Exposure([first, second])),
            2 => Self::Failure(Class::ALL[len as usize]),
            _ => Self::Simulated(len as usize),
        }
    }
}

/// The payload of a packet that carries no user data.
type Trailer = [u64; 4];

#[derive(Clone, Copy, Debug)]
pub enum Packet {
    /// A message of `len` bytes begins. If it is synchronous, its match is answered with `Taken`.
    Eager { envelope: Envelope, serial: Serial, len: u32, synchronous: bool },
    /// The sender's last eager message goes on.
    More,
    /// A message waits at its sender.
    Offer { envelope: Envelope, serial: Serial, data: Remote },
    /// The receiver of an offer is copying `len` bytes into `room`, and its sender may take a share. `Taken` or `Pull` follows.
    Help { serial: Serial, len: usize, room: Exposure },
    /// The receiver of an offer asks for its first `len` bytes, and needs no more than those.
    /// If the message `is_held`, the receiver may also read it itself, and `Taken` follows.
    Pull { serial: Serial, len: usize, is_held: bool },
    /// Pulled bytes, as payload.
    Data { serial: Serial, offset: usize },
    /// The message is matched, and nothing more is needed from its sender.
    Taken { serial: Serial },
    /// The sender wants an unmatched message dropped.
    Cancel { serial: Serial },
    /// The answer to `Cancel`.
    CancelReply { serial: Serial, cancelled: bool },
    /// The receiver holds too much, and wants only offers; or it has room again.
    Pause { paused: bool },
    /// A whole message has crossed a simulated network, as payload.
    Simulated { receive: OpId },
}

const EAGER: u32 = 0;
const EAGER_SYNCHRONOUS: u32 = 1;
const MORE: u32 = 2;
const OFFER: u32 = 3;
const PULL: u32 = 4;
const DATA: u32 = 5;
const TAKEN: u32 = 6;
const CANCEL: u32 = 7;
const CANCEL_REPLY: u32 = 8;
const PAUSE: u32 = 9;
const SIMULATED: u32 = 10;
const HELP: u32 = 11;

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
            Self::Offer { envelope: Envelope { context, source, tag }, serial, .. } => {
                words(OFFER, context.0, [source, tag, serial.0, 0])
            }
            Self::Help { serial, len, .. } => words(HELP, len as u64, [0, 0, serial.0, 0]),
            Self::Pull { serial, len, is_held } => words(PULL, len as u64, [0, 0, serial.0, is_held.into()]),
            Self::Data { serial, offset } => words(DATA, offset as u64, [0, 0, serial.0, 0]),
            Self::Taken { serial } => words(TAKEN, 0, [0, 0, serial.0, 0]),
            Self::Cancel { serial } => words(CANCEL, 0, [0, 0, serial.0, 0]),
            Self::CancelReply { serial, cancelled } => {
                words(CANCEL_REPLY, cancelled.into(), [0, 0, serial.0, 0])
            }
            Self::Pause { paused } => words(PAUSE, paused.into(), [0; 4]),
            Self::Simulated { receive } => words(SIMULATED, 0, [0, 0, 0, receive.0]),
        }
    }

    pub fn trailer(&self) -> Trailer {
        match *self {
            Self::Offer { data, .. } => data.words(),
            Self::Help { room: Exposure([first, second]), .. } => [first, second, 0, 0],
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
        match kind {
            EAGER | EAGER_SYNCHRONOUS => {
                Self::Eager { envelope, serial, len: last, synchronous: kind != EAGER }
            }
            MORE => Self::More,
            OFFER => Self::Offer { envelope, serial, data: Remote::from_words(trailer()) },
            HELP => {
                let [first, second, ..] = trailer();
                Self::Help { serial, len: wide as usize, room: Exposure([first, second]) }
            }
            PULL => Self::Pull { serial, len: wide as usize, is_held: last != 0 },
            DATA => Self::Data { serial, offset: wide as usize },
            TAKEN => Self::Taken { serial },
            CANCEL => Self::Cancel { serial },
            CANCEL_REPLY => Self::CancelReply { serial, cancelled: wide != 0 },
            PAUSE => Self::Pause { paused: wide != 0 },
            SIMULATED => Self::Simulated { receive: OpId(last) },
            _ => panic!("a peer sent a frame of unknown kind {kind}"),
        }
    }
}
