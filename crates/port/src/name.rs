//! The name of a port.

use std::fmt;

use tutti_transport::trust::random;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// All that a client needs. As text it is `tutti:ADDRESS:SECRET`; other schemes can name ports elsewhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct PortName {
    /// Anyone on the host can list these.
    address: u64,
    /// Proves that a client was given the name, so that no stranger can lead it to a port by address alone.
    pub(crate) secret: u64,
}

impl PortName {
    pub(crate) fn random() -> Self {
        Self { address: random(), secret: random() }
    }

    /// Reads the text form. Letter case and white space around it do not count.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let text = str::from_utf8(text).ok()?.trim().to_ascii_lowercase();
        let (address, secret) = text.strip_prefix("tutti:")?.split_once(':')?;
        let number = |digits: &str| u64::from_str_radix(digits, 16).ok().filter(|_| digits.len() == 16);
        Some(Self { address: number(address)?, secret: number(secret)? })
    }

    pub(crate) fn socket(self) -> String {
        format!("tutti/port/{:016x}", self.address)
    }
}

impl fmt::Display for PortName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "tutti:{:016x}:{:016x}", self.address, self.secret)
    }
}
