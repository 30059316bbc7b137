//! A process's address: its endpoint's, the text of its ping listener's, and the length of that text in one byte.

use tutti_tcp::Address;

/// The most bytes that follow the endpoint's.
pub const PING_LEN: usize = Address::MAX_LEN + 1;

pub fn join(endpoint: &[u8], ping_address: &Address) -> Vec<u8> {
    let text = ping_address.to_string();
    [endpoint, text.as_bytes(), &[text.len() as u8]].concat()
}

/// Bytes that are no such address are all taken for an endpoint's, which says what is wrong with them.
pub fn split(address: &[u8]) -> (&[u8], Option<Address>) {
    let parts = address.split_last().and_then(|(&len, rest)| {
        let (endpoint, text) = rest.split_at(rest.len().checked_sub(len.into())?);
        Some((endpoint, Some(Address::parse(str::from_utf8(text).ok()?)?)))
    });
    parts.unwrap_or((address, None))
}
