//! Messages that wait for a receive.
//!
//! They lie in the order of arrival. A search that gets past the first few builds a hash index for its shape
//! of pattern, so wildcards are as quick as the rest, and a queue that is drained in order costs no index.

use std::hash::BuildHasher;
use std::{iter, mem};

use rustc_hash::{FxBuildHasher, FxHashMap};
use tutti_error::Class;
use tutti_transport::Peer;

use crate::cancel::from_both_ends;
use crate::envelope::SHAPES;
use crate::posted::SCAN;
use crate::wire::{Serial, Source};
use crate::{Envelope, Pattern};

const SMALL: usize = 16;

/// A message that has been taken from the transport, and not yet received.
pub struct Arrival {
    pub(crate) envelope: Envelope,
    pub(crate) peer: Peer,
    pub(crate) serial: Serial,
    pub(crate) body: Body,
}

pub(crate) enum Body {
    Small { synchronous: bool, len: u8, bytes: [u8; SMALL] },
    Large { synchronous: bool, bytes: Box<[u8]> },
    Rts(Box<Source>),
}

impl Body {
    /// Its bytes and whether it is synchronous, or else what its RTS has announced.
    #[inline(always)]
    pub fn contents(&self) -> Result<(&[u8], bool), Source> {
        match *self {
            Self::Small { ref bytes, len, synchronous } => Ok((&bytes[..usize::from(len)], synchronous)),
            Self::Large { ref bytes, synchronous } => Ok((bytes, synchronous)),
            Self::Rts(ref data) => Err(**data),
        }
    }

    /// Whether its sender waits to hear what has become of it.
    pub fn is_awaited(&self) -> bool {
        !matches!(self.contents(), Ok((_, false)) | Err(Source::Failure(_)))
    }

    pub fn eager(data: &[u8], synchronous: bool) -> Self {
        let mut bytes = [0; SMALL];
        let Some(room) = bytes.get_mut(..data.len()) else {
            return Self::Large { synchronous, bytes: data.into() };
        };
        room.copy_from_slice(data);
        Self::Small { synchronous, len: data.len() as u8, bytes }
    }
}

impl Arrival {
    /// Its label.
    pub fn envelope(&self) -> Envelope {
        self.envelope
    }

    /// Its length in bytes.
    pub fn size(&self) -> usize {
        match &self.body {
            Body::Small { len, .. } => usize::from(*len),
            Body::Large { bytes, .. } => bytes.len(),
            Body::Rts(data) => data.len(),
        }
    }

    /// The memory that it takes here.
    fn cost(&self) -> usize {
        size_of::<Self>()
            + match &self.body {
                Body::Small { .. } => 0,
                Body::Large { bytes, .. } => bytes.len(),
                Body::Rts(_) => size_of::<Source>(),
            }
    }
}

#[derive(Default)]
pub struct Unexpected {
    /// A message that leaves leaves a gap, so that indexes stay true.
    places: Vec<Option<Arrival>>,
    /// All places before this are gaps.
    head: usize,
    len: usize,
    bytes: usize,
    indexes: [Index; SHAPES],
}

/// Covers the first `next.len()` places.
#[derive(Default)]
struct Index {
    /// The first and last place of each chain. The key is a pattern's hash, which is a quarter of its size.
    chains: FxHashMap<u32, (u32, u32)>,
    next: Vec<u32>,
}

#[inline]
fn is_accepted(pattern: &Pattern, place: &Option<Arrival>) -> bool {
    place.as_ref().is_some_and(|arrival| pattern.accepts(&arrival.envelope))
}

impl Unexpected {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arrival> {
        self.places.iter().flatten()
    }

    pub fn push(&mut self, arrival: Arrival) {
        self.len += 1;
        self.bytes += arrival.cost();
        self.places.push(Some(arrival));
    }

    /// The place of the oldest message that a pattern accepts.
    #[inline]
    pub fn find(&mut self, pattern: &Pattern) -> Option<usize> {
        let rest = &self.places[self.head..];
        match rest.iter().take(SCAN).position(|place| is_accepted(pattern, place)) {
            Some(place) => Some(self.head + place),
            None if rest.len() <= SCAN => None,
            None => self.look_up(pattern),
        }
    }

    fn look_up(&mut self, pattern: &Pattern) -> Option<usize> {
        let (shape, key) = (pattern.shape(), |pattern: Pattern| FxBuildHasher.hash_one(pattern) as u32);
        let Index { chains, next } = &mut self.indexes[shape];
        chains.reserve(self.places.len() - next.len());
        for (place, arrival) in (next.len() as u32..).zip(&self.places[next.len()..]) {
            next.push(0);
            if let Some(arrival) = arrival {
                let (_, last) =
                    chains.entry(key(Pattern::of(&arrival.envelope, shape))).or_insert((place, place));
                next[mem::replace(last, place) as usize] = place;
            }
        }
        let (first, last) = chains.get_mut(&key(*pattern))?;
        while first != last && self.places[*first as usize].is_none() {
            *first = next[*first as usize];
        }
        let chain = iter::successors(Some(*first), |&place| (place != *last).then(|| next[place as usize]));
        chain.map(|place| place as usize).find(|&place| is_accepted(pattern, &self.places[place]))
    }

    /// The place of one sender's one message.
    pub fn find_sent(&self, peer: Peer, serial: Serial) -> Option<usize> {
        let is_it = |it: &Arrival| (it.peer, it.serial) == (peer, serial);
        from_both_ends(self.head..self.places.len())
            .find(|&place| self.places[place].as_ref().is_some_and(is_it))
    }

    pub fn get(&self, place: usize) -> &Arrival {
        self.places[place].as_ref().expect("a place that was found holds a message")
    }

    pub fn take(&mut self, place: usize) -> Arrival {
        let arrival = self.places[place].take().expect("a place that was found holds a message");
        self.len -= 1;
        self.bytes -= arrival.cost();
        while self.places.get(self.head).is_some_and(Option::is_none) {
            self.head += 1;
        }
        if self.places.len() > 2 * self.len + 8 * SCAN {
            self.close_gaps();
        }
        arrival
    }

    /// Takes all that are wanted.
    pub fn take_all(&mut self, is_wanted: impl Fn(&Arrival) -> bool) -> Vec<Arrival> {
        let taken =
            Vec::from_iter(self.places.iter_mut().filter_map(|place| place.take_if(|it| is_wanted(it))));
        if !taken.is_empty() {
            self.len -= taken.len();
            self.bytes -= taken.iter().map(Arrival::cost).sum::<usize>();
            self.close_gaps();
        }
        taken
    }

    /// Puts a failure in the place of a message.
    pub fn fail(&mut self, place: usize, class: Class) {
        let arrival = self.places[place].as_mut().expect("a place that was found holds a message");
        self.bytes -= arrival.cost();
        arrival.body = Body::Rts(Source::Failure(class).into());
        self.bytes += arrival.cost();
    }

    fn close_gaps(&mut self) {
        self.places.retain(Option::is_some);
        self.places.shrink_to(4 * self.len + 1024);
        self.head = 0;
        self.indexes = Default::default();
    }
}
