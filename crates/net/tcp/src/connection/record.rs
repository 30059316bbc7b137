//! What travels on a connection: records of 32 bytes, some followed by a body.

use tutti_transport::{EAGER_LIMIT, Header};
use zerocopy::transmute;

/// The length of a record.
pub const RECORD: usize = 32;

/// A frame's payload is padded to a multiple of this, so that the next one lies aligned too. The kernel's copy
/// into memory that is less aligned takes up to twice as long.
pub const ALIGNMENT: usize = 32;

/// The longest payload of a frame.
pub const MAX_FRAME: usize = EAGER_LIMIT;

/// The longest part. Frames can pass between parts.
pub const MAX_PART: usize = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Record {
    /// A frame, whose payload of this length follows.
    Frame(Header, usize),
    /// Asks for the first bytes of a registered region. Requests are answered in order.
    Get { key: u64, len: u64 },
    /// So many more bytes for the oldest get follow, with no padding.
    Part(usize),
    /// Whether the end of the connection would now be a clean one.
    Finished(bool),
}

/// The last word has the kind in its top byte, and the length of the body below.
const KIND_SHIFT: u32 = 24;

impl Record {
    #[inline]
    pub fn encode(self) -> [u8; RECORD] {
        let (kind, len, [a, b, c, d, e, f, g]): (u32, usize, Header) = match self {
            Self::Frame(header, len) => (0, len, header),
            Self::Get { key, len } => {
                (1, 0, [key as u32, (key >> 32) as u32, len as u32, (len >> 32) as u32, 0, 0, 0])
            }
            Self::Part(len) => (2, len, [0; 7]),
            Self::Finished(finished) => (3, 0, [finished.into(), 0, 0, 0, 0, 0, 0]),
        };
        transmute!([a, b, c, d, e, f, g, kind << KIND_SHIFT | len as u32])
    }

    #[inline]
    pub fn decode(bytes: [u8; RECORD]) -> Option<Self> {
        let [header @ .., last]: [u32; 8] = transmute!(bytes);
        let wide = |at: usize| u64::from(header[at + 1]) << 32 | u64::from(header[at]);
        match (last >> KIND_SHIFT, last as usize % (1 << KIND_SHIFT)) {
            (0, len @ ..=MAX_FRAME) => Some(Self::Frame(header, len)),
            (1, 0) => Some(Self::Get { key: wide(0), len: wide(2) }),
            (2, len @ 1..=MAX_PART) => Some(Self::Part(len)),
            (3, 0) => Some(Self::Finished(header[0] != 0)),
            _ => None,
        }
    }
}
