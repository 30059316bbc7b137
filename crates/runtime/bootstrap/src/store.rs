//! Any text in a launcher's key-value store, which only takes short, non-empty words.
//!
//! A value is escaped and cut into pieces. Each piece ends in a mark that says whether more follow.

use tutti_error::{Result, bail, ensure};
use tutti_pmi::{Message, escape, unescape_text};

use crate::connection::Connection;

/// With the mark, a piece fits the 256 bytes that PMI-1 launchers allow at least.
const PIECE: usize = 250;
/// With its source's and a piece's number, a key fits the 64 bytes that Hydra and Slurm allow.
const MAX_KEY: usize = 48;
const MAX_VALUE: usize = 1 << 20;
const MORE: char = '+';
const LAST: char = '.';

/// The rank that put a value, or `None` for the parent job.
pub(crate) type Source = Option<u32>;

/// The entries that stand for one key and value.
pub(crate) fn entries(source: Source, key: &str, value: &str) -> Result<Vec<(String, String)>> {
    let length = value.len();
    ensure!(length <= MAX_VALUE, Other, "the value of {key:?} has {length} bytes; the limit is {MAX_VALUE}");
    let word = escape(value);
    let (mut rest, mut entries) = (word.as_str(), Vec::new());
    loop {
        let (piece, after) = rest.split_at(rest.len().min(PIECE));
        let mark = if after.is_empty() { LAST } else { MORE };
        entries.push((piece_key(source, key, entries.len())?, format!("{piece}{mark}")));
        if after.is_empty() {
            return Ok(entries);
        }
        rest = after;
    }
}

fn piece_key(source: Source, key: &str, index: usize) -> Result<String> {
    let word = escape(key);
    ensure!(word.len() <= MAX_KEY, Other, "the key {key:?} is longer than {MAX_KEY} bytes once escaped");
    let source = source.map_or("parent".into(), |rank| rank.to_string());
    Ok(format!("{source}.{word}.{index}"))
}

/// Where a launcher keeps values.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    /// The job's store, which shows them after a fence.
    Store,
    /// The same store of Tutti's launcher, which shows them at once.
    Posts,
    /// The name service of any other launcher, which also does.
    Names,
}

impl Place {
    fn put_piece(self, launcher: &mut Connection, key: String, value: String) -> Result {
        let entry = |command| {
            Message::new(command).with("kvsname", &launcher.store).with("key", &key).with("value", &value)
        };
        let (request, reply) = match self {
            Self::Store => (entry("put"), "put_result"),
            Self::Posts => (entry("post"), "post_result"),
            Self::Names => {
                (Message::new("publish_name").with("service", key).with("port", value), "publish_result")
            }
        };
        launcher.require(&request, reply)
    }

    fn get_piece(self, launcher: &mut Connection, key: &str) -> Result<Option<String>> {
        match self {
            Self::Store | Self::Posts => launcher.get(key),
            Self::Names => {
                let reply =
                    launcher.ask(&Message::new("lookup_name").with("service", key), "lookup_result")?;
                Ok(reply.get("port").filter(|_| reply.succeeded()).map(str::to_owned))
            }
        }
    }
}

pub(crate) fn put(launcher: &mut Connection, place: Place, rank: u32, key: &str, value: &str) -> Result {
    entries(Some(rank), key, value)?
        .into_iter()
        .try_for_each(|(key, value)| place.put_piece(launcher, key, value))
}

pub(crate) fn get(
    launcher: &mut Connection,
    place: Place,
    source: Source,
    key: &str,
) -> Result<Option<String>> {
    let mut word = String::new();
    for index in 0..=3 * MAX_VALUE / PIECE {
        let Some(piece) = place.get_piece(launcher, &piece_key(source, key, index)?)? else {
            return Ok(None);
        };
        word += &piece;
        if word.pop() == Some(LAST) {
            return Ok(Some(unescape_text(&word)));
        }
    }
    bail!(Other, "the launcher's value of {key:?} has no end")
}
