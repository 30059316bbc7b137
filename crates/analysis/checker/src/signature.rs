//! Type signatures: the sequences of basic types in datatypes.
//!
//! One may have billions of elements, so two are compared by polynomial hashes. The hash of a repetition takes a
//! logarithmic number of steps, and that of a prefix one descent through the datatype.

use std::rc::Rc;

use tutti_datatype::{Predefined, TypeMap};

const MODULUS: u64 = (1 << 61) - 1;
const BASE: u64 = 0x0d6e_8feb_8666_59fd;

/// The hash of a sequence, and `BASE` to the power of its length.
#[derive(Clone, Copy, PartialEq)]
struct Digest(u64, u64);

impl Digest {
    const EMPTY: Self = Self(0, 1);

    fn then(self, Self(hash, power): Self) -> Self {
        let shifted = |value, more| {
            ((u128::from(value) * u128::from(power) + u128::from(more)) % u128::from(MODULUS)) as u64
        };
        Self(shifted(self.0, hash), shifted(self.1, 0))
    }

    fn times(self, copies: u64) -> Self {
        (0..u64::BITS - copies.leading_zeros()).rev().fold(Self::EMPTY, |half, bit| {
            if copies >> bit & 1 == 1 { half.then(half).then(self) } else { half.then(half) }
        })
    }
}

/// The signature of one element of a datatype. Its methods treat it as repeated for ever.
pub struct Signature {
    /// How many basic elements it has.
    pub len: u64,
    /// Their type, if they all have the same.
    pub uniform: Option<Predefined>,
    has_packed: bool,
    digest: Digest,
    /// Each member with its count. A basic type has none.
    members: Vec<(u64, Rc<Self>)>,
}

impl Signature {
    pub fn of(map: &TypeMap) -> Rc<Self> {
        map.fold(&|basic| Rc::new(Self::basic(basic)), &|members| Rc::new(Self::joined(members)))
    }

    fn basic(basic: Predefined) -> Self {
        let (has_packed, digest) = (basic == Predefined::Packed, Digest(basic as u64 + 1, BASE));
        Self { len: 1, uniform: Some(basic), has_packed, digest, members: Vec::new() }
    }

    fn joined(members: Vec<(u64, Rc<Self>)>) -> Self {
        let first = members.first().and_then(|(_, member)| member.uniform);
        Self {
            len: members.iter().map(|(copies, member)| copies * member.len).sum(),
            uniform: first.filter(|_| members.iter().all(|(_, member)| member.uniform == first)),
            has_packed: members.iter().any(|(_, member)| member.has_packed),
            digest: members
                .iter()
                .fold(Digest::EMPTY, |all, (copies, it)| all.then(it.digest.times(*copies))),
            members,
        }
    }

    /// The digest of the first `len` basic elements, and the type of the next.
    fn prefix(&self, mut len: u64) -> (Digest, Predefined) {
        let (mut signature, mut digest) = (self, Digest::EMPTY);
        loop {
            if let Some(basic) = signature.uniform {
                return (digest.then(Self::basic(basic).digest.times(len)), basic);
            }
            digest = digest.then(signature.digest.times(len / signature.len));
            len %= signature.len;
            for (copies, member) in &signature.members {
                if len < copies * member.len {
                    signature = member;
                    break;
                }
                digest = digest.then(member.digest.times(*copies));
                len -= copies * member.len;
            }
        }
    }

    /// The first of `len` positions at which two signatures differ, with their types there.
    pub fn difference(&self, other: &Self, len: u64) -> Option<(u64, [Predefined; 2])> {
        let agree = |len| self.prefix(len).0 == other.prefix(len).0;
        // `MPI_PACKED` stands for anything.
        if len == 0 || self.has_packed || other.has_packed || self.digest == other.digest || agree(len) {
            return None;
        }
        let (mut same, mut different) = (0, len);
        while different - same > 1 {
            let middle = same.midpoint(different);
            *(if agree(middle) { &mut same } else { &mut different }) = middle;
        }
        Some((same, [self, other].map(|signature| signature.prefix(same).1)))
    }
}
