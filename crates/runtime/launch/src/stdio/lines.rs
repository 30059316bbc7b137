//! Keeping one rank's lines whole, while a prompt still appears. No I/O and no clock.

use std::time::{Duration, Instant};

/// An unfinished line goes out when its rank has been quiet for this long,
const QUIET: Duration = Duration::from_millis(200);
/// or when it is this old, as a row of progress dots may be,
const MAX_AGE: Duration = Duration::from_secs(1);
/// or when it is this long.
const MAX_LINE: usize = 1 << 20;

/// C's and Python's buffers overflow in multiples of this, in the middle of a line whose rest comes
/// with the next block. A read this long may end in one, so it gets much more time than a prompt.
const BLOCK: usize = 4096;
const NEXT_BLOCK: Duration = Duration::from_secs(60);

/// The bytes of one stream of one rank that have not gone out yet.
#[derive(Default)]
pub(crate) struct Pending {
    bytes: Vec<u8>,
    since: Option<Instant>,
    due: Option<Instant>,
}

impl Pending {
    /// Adds bytes, and returns those that can go out now.
    pub fn push(&mut self, bytes: &[u8], now: Instant) -> Vec<u8> {
        let whole = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
        let (lines, rest) = bytes.split_at(whole);
        let mut ready = Vec::new();
        if !lines.is_empty() {
            ready = self.take();
            ready.extend_from_slice(lines);
        }
        if !rest.is_empty() {
            self.bytes.extend_from_slice(rest);
            let since = *self.since.get_or_insert(now);
            let prompt = (now + QUIET).min(since + MAX_AGE);
            self.due = Some(if bytes.len() >= BLOCK { now + NEXT_BLOCK } else { prompt });
        }
        if self.bytes.len() >= MAX_LINE {
            ready.append(&mut self.take());
        }
        ready
    }

    /// When the unfinished line should go out, if there is one.
    pub fn due(&self) -> Option<Instant> {
        self.due
    }

    /// Gives up waiting for the end of the line.
    pub fn take(&mut self) -> Vec<u8> {
        std::mem::take(self).bytes
    }
}

/// Puts a tag before each line, except one that `continues` a line already begun.
pub(crate) fn tagged(bytes: &[u8], tag: &[u8], continues: bool) -> Vec<u8> {
    let mut result = Vec::with_capacity(2 * bytes.len());
    for (index, line) in bytes.split_inclusive(|&byte| byte == b'\n').enumerate() {
        if index > 0 || !continues {
            result.extend_from_slice(tag);
        }
        result.extend_from_slice(line);
    }
    result
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_finished_line_goes_out_at_once_and_nothing_else(pieces in vec("[ab\n]{0,6}", 0..9)) {
            let (mut pending, mut written, mut out) = (Pending::default(), String::new(), Vec::new());
            for piece in pieces {
                written += &piece;
                out.extend(pending.push(piece.as_bytes(), Instant::now()));
                prop_assert_eq!(&out, written.trim_end_matches(['a', 'b']).as_bytes());
                prop_assert_eq!(pending.due().is_some(), out.len() < written.len());
            }
            out.extend(pending.take());
            prop_assert_eq!(out, written.as_bytes());
        }
    }

    #[test]
    fn prompts_and_dots_are_due_soon_but_a_full_block_is_not() {
        let (mut pending, start) = (Pending::default(), Instant::now());
        pending.push(b"working", start);
        assert_eq!(pending.due(), Some(start + QUIET));
        pending.push(b".", start + MAX_AGE - QUIET / 2);
        assert_eq!(pending.due(), Some(start + MAX_AGE));
        pending.push(&[b'x'; BLOCK], start);
        assert_eq!(pending.due(), Some(start + NEXT_BLOCK));
        pending.push(&[&b"header\n"[..], &[b'x'; BLOCK]].concat(), start);
        assert_eq!(pending.due(), Some(start + NEXT_BLOCK));
    }
}
