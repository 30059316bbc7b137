//! The name of a port.

use std::os::unix::net::SocketAddr;
use std::{fmt, io};

use tutti_sys::socket::unix::abstract_address;
use tutti_tcp::Address;
use tutti_transport::{JobId, ProcessId, Secret};

/// All that a client needs. As text it is `tutti:NUMBER:SECRET:ADDRESS`.
#[derive(Clone, PartialEq, Eq)]
pub struct PortName {
    /// Names the socket for clients on the same machine. Anyone there can list these.
    pub(crate) number: u64,
    /// Proves that a client was given the name.
    pub(crate) secret: Secret,
    /// For clients elsewhere.
    pub(crate) address: Address,
}

impl PortName {
    /// The longest text.
    pub const MAX_LEN: usize = "tutti:::".len() + 48 + Address::MAX_LEN;

    /// Reads the text form. Letter case and white space around it do not count.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let text = str::from_utf8(text).ok()?.trim().to_ascii_lowercase();
        let (number, rest) = text.strip_prefix("tutti:")?.split_once(':')?;
        let (secret, address) = rest.split_once(':')?;
        let (high, low) = secret.split_at_checked(16)?;
        let word = |digits: &str| u64::from_str_radix(digits, 16).ok().filter(|_| digits.len() == 16);
        Some(Self {
            number: word(number)?,
            secret: Secret([word(high)?, word(low)?]),
            address: Address::parse(address)?,
        })
    }
}

pub fn unix_address(number: u64) -> io::Result<SocketAddr> {
    abstract_address(&format!("tutti/port/{number:016x}"))
}

/// What a connection manager calls either end.
pub fn process_id(number: u64) -> ProcessId {
    ProcessId { job: JobId(number), rank: 0 }
}

impl fmt::Display for PortName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { number, secret: Secret([high, low]), address } = self;
        write!(f, "tutti:{number:016x}:{high:016x}{low:016x}:{address}")
    }
}
