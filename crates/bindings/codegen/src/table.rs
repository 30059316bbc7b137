//! Reads `api.txt` and `kinds.txt`. A problem comes back as "line: what is wrong".

use crate::{FastPath, Kind};

type Text = &'static str;

/// One routine, before its twins are made.
#[derive(Default)]
pub struct Row {
    pub name: Text,
    pub chapter: Text,
    pub parameters: Vec<RowParameter>,
    pub returns: Option<Kind>,
    pub large: bool,
    pub forms: bool,
    pub collective: bool,
    pub lockless: bool,
    pub beyond_abi: bool,
    pub fast_path: Option<FastPath>,
}

#[derive(Clone, Copy)]
pub struct RowParameter {
    pub name: Text,
    pub kind: Kind,
    pub large_only: bool,
    pub conditional: bool,
}

/// A row's text, with the heading above it and the number of its first line.
pub struct Entry {
    heading: Text,
    line: usize,
    pub text: Text,
}

fn entries(table: Text) -> Vec<Entry> {
    let mut entries: Vec<Entry> = Vec::new();
    let (mut heading, mut row_start, mut line_start) = ("", 0, 0);
    for (index, line) in table.split_inclusive('\n').enumerate() {
        let text = line.split('#').next().unwrap_or_default().trim_end();
        match entries.last_mut() {
            _ if text.is_empty() => {}
            _ if text.starts_with('[') => heading = text.trim_matches(['[', ']']),
            Some(entry) if text.starts_with(' ') => entry.text = &table[row_start..line_start + text.len()],
            _ => {
                row_start = line_start;
                entries.push(Entry { heading, line: index + 1, text });
            }
        }
        line_start += line.len();
    }
    entries
}

pub fn parse<T>(table: Text, parse_entry: impl Fn(&Entry) -> Result<T, String>) -> Result<Vec<T>, String> {
    let located = |entry| parse_entry(entry).map_err(|problem| format!("{}: {problem}", entry.line));
    entries(table).iter().map(located).collect()
}

pub fn kinds(table: Text) -> Result<Vec<Kind>, String> {
    parse(table, |entry| {
        let (name, types) = entry.text.split_once('=').ok_or("expected `kind = C type`")?;
        let (small, large) = types.split_once('|').unwrap_or((types, types));
        Ok(Kind { name: name.trim(), c_type: small.trim(), large_c_type: large.trim() })
    })
}

pub fn rows(table: Text, kinds: &[Kind]) -> Result<Vec<Row>, String> {
    parse(table, |entry| row(entry, kinds))
}

fn row(entry: &Entry, kinds: &[Kind]) -> Result<Row, String> {
    let (name, rest) = entry.text.split_once('(').ok_or("expected `(` after the name")?;
    let (parameters, flags) = rest.split_once(')').ok_or("expected `)` after the parameters")?;
    let parameters = parameters.split_whitespace().map(|word| parameter(word, kinds));
    let parameters = parameters.collect::<Result<_, _>>()?;
    let mut row = Row { name, chapter: entry.heading, parameters, ..Row::default() };
    let mut flags = flags.split_whitespace();
    while let Some(flag) = flags.next() {
        match flag {
            "->" => row.returns = Some(kind(flags.next().ok_or("expected a kind after `->`")?, kinds)?),
            "large" => row.large = true,
            "forms" => row.forms = true,
            "collective" => row.collective = true,
            "lockless" => row.lockless = true,
            "beyond_abi" => row.beyond_abi = true,
            "fast" => row.fast_path = Some(FastPath::NonWaiting),
            "fast_waiting" => row.fast_path = Some(FastPath::Waiting),
            "signal_safe" => row.fast_path = Some(FastPath::SignalSafe),
            _ => return Err(format!("`{flag}` is none of the flags that api.txt lists at its top")),
        }
    }
    Ok(row)
}

fn parameter(word: Text, kinds: &[Kind]) -> Result<RowParameter, String> {
    let bare = word.trim_start_matches('+').trim_end_matches('?');
    let (name, kind_name) = bare.split_once(':').unwrap_or((bare, bare));
    let mut kind = kind(kind_name, kinds)?;
    if name.ends_with("[]") {
        let array: Text = format!("{}[]", kind.c_type.trim_end_matches('*')).leak();
        (kind.c_type, kind.large_c_type) = (array, array);
    }
    let name = name.trim_end_matches("[]");
    Ok(RowParameter { name, kind, large_only: word.starts_with('+'), conditional: word.ends_with('?') })
}

fn kind(name: &str, kinds: &[Kind]) -> Result<Kind, String> {
    kinds.iter().find(|kind| kind.name == name).copied().ok_or_else(|| format!("kinds.txt has no `{name}`"))
}
