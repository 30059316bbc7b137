//! What a rank publishes so that the others of its job can reach it through the fabric.

use std::fmt;

use tutti_settings::FabricKind;
use tutti_transport::Secret;
use zerocopy::{FromBytes, IntoBytes};

use crate::choice;

/// As text it is `KIND SECRET ADDRESS HOST`.
pub struct Address {
    pub kind: FabricKind,
    pub secret: Secret,
    pub bytes: Vec<u8>,
    pub host: String,
}

impl Address {
    pub fn parse(text: &str) -> Option<Self> {
        let mut words = text.splitn(4, ' ');
        Some(Self {
            kind: choice::named(words.next()?)?,
            secret: Secret::read_from_bytes(&hex::decode(words.next()?).ok()?).ok()?,
            bytes: hex::decode(words.next()?).ok()?,
            host: words.next()?.into(),
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, secret, bytes, host } = self;
        write!(f, "{kind} {} {} {host}", hex::encode(secret.as_bytes()), hex::encode(bytes))
    }
}
