//! The basic types that are sent must be those that are received.

use crate::elements::Elements;

/// How the two sides differ.
pub enum Mismatch {
    /// In type. For each side, some words to add that say where, if its description does not show that.
    Type([String; 2]),
    Longer,
    /// An error only in a collective.
    Shorter,
}

pub fn compare(sent: &Elements, received: &Elements) -> Option<Mismatch> {
    if let Some((place, types)) = sent.difference(received) {
        let is_plain = sent.basic_type().is_some() && received.basic_type().is_some();
        let words =
            |name| if is_plain { String::new() } else { format!("; basic element {place} is {name}") };
        return Some(Mismatch::Type(types.map(|basic| words(basic.name()))));
    }
    let mismatch = if sent.bytes > received.bytes { Mismatch::Longer } else { Mismatch::Shorter };
    (sent.bytes != received.bytes).then_some(mismatch)
}
