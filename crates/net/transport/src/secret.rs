//! The keys by which processes prove that they belong to a job.

use std::hash::Hasher;

use siphasher::sip128::{Hasher128, SipHasher24};
use tutti_sys::random;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// A key that only a job's members, and those whom they tell, know.
#[derive(Clone, Copy, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub struct Secret(pub [u64; 2]);

impl Secret {
    /// A new one.
    pub fn random() -> Self {
        Self([random(), random()])
    }

    /// What only one who knows the secret can make of these words.
    pub fn sign(self, words: &[u64]) -> [u64; 2] {
        let mut hasher = SipHasher24::new_with_keys(self.0[0], self.0[1]);
        hasher.write(words.as_bytes());
        hasher.finish128().as_u64().into()
    }

    /// Whether a signature is that of these words. The time that it takes tells nothing.
    pub fn has_signed(self, words: &[u64], signature: [u64; 2]) -> bool {
        let right = self.sign(words);
        (right[0] ^ signature[0]) | (right[1] ^ signature[1]) == 0
    }
}
