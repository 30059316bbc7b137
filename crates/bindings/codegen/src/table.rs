//! Reads `api.txt` and `kinds.txt`. A problem comes back as "line: what is wrong".

use crate::{FastPath, Form, Function, Kind, Parameter};

type Text = &'static str;

const INFO: Parameter = form_parameter("info", "info", "MPI_Info");
const REQUEST: Parameter = form_parameter("request", "request_out", "MPI_Request *");

const fn form_parameter(name: Text, kind: Text, c_type: Text) -> Parameter {
    Parameter { name, kind, c_type, from_form: true, large_only: false, conditional: false }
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

/// A row's C functions: each form, and each form's large-count twin.
pub fn functions(entry: &Entry, kinds: &[Kind]) -> Result<Vec<Function>, String> {
    let (row, rest) = entry.text.split_once('(').ok_or("expected `(` after the name")?;
    let (words, flags) = rest.split_once(')').ok_or("expected `)` after the parameters")?;
    let mut base = Function { row, chapter: entry.heading, return_type: "int", ..Function::default() };
    let (mut forms, mut widths) = (&[Form::Plain][..], &[false][..]);
    let mut flags = flags.split_whitespace();
    while let Some(flag) = flags.next() {
        match flag {
            "->" => {
                let kind = kind(flags.next().ok_or("expected a kind after `->`")?, kinds)?;
                (base.return_type, base.return_kind, base.lockless) = (kind.c_type, Some(kind.name), true);
            }
            "large" => widths = &[false, true],
            "forms" => forms = &[Form::Blocking, Form::Immediate, Form::Persistent],
            "collective" => (base.is_collective, base.is_parallel) = (true, true),
            "lockless" => base.lockless = true,
            "beyond_abi" => base.beyond_abi = true,
            "fast" => base.fast_path = Some(FastPath::NonWaiting),
            "fast_waiting" => base.fast_path = Some(FastPath::Waiting),
            "parallel" => base.is_parallel = true,
            "signal_safe" => base.fast_path = Some(FastPath::SignalSafe),
            _ => return Err(format!("`{flag}` is none of the flags that api.txt lists at its top")),
        }
    }
    let function = |form, large| {
        let (stem, fast_path, added): (_, _, &[_]) = match form {
            Form::Plain | Form::Blocking => (row.to_owned(), base.fast_path, &[]),
            Form::Immediate => (
                format!("I{}", row.to_lowercase()),
                base.fast_path.and(Some(FastPath::NonWaiting)),
                &[REQUEST],
            ),
            Form::Persistent if base.is_collective => (format!("{row}_init"), None, &[INFO, REQUEST]),
            Form::Persistent => (format!("{row}_init"), None, &[REQUEST]),
        };
        let parameters = words.split_whitespace().map(|word| parameter(word, form, large, kinds));
        let mut parameters: Vec<_> = parameters.collect::<Result<_, _>>()?;
        parameters.retain(|it| (large || !it.large_only) && (form == Form::Blocking || !it.from_form));
        parameters.extend(added);
        let name = format!("MPI_{stem}{}", if large { "_c" } else { "" });
        let is_parallel = base.is_parallel && form != Form::Persistent;
        Ok(Function { name, form, large, fast_path, is_parallel, parameters, ..base })
    };
    forms.iter().flat_map(|&form| widths.iter().map(move |&large| function(form, large))).collect()
}

fn parameter(word: Text, form: Form, large: bool, kinds: &[Kind]) -> Result<Parameter, String> {
    let bare = word.trim_start_matches('+').trim_end_matches('?');
    let (name, kind_name) = bare.split_once(':').unwrap_or((bare, bare));
    let kind = kind(kind_name, kinds)?;
    let c_type = match large {
        _ if name.ends_with("[]") => format!("{}[]", kind.c_type.trim_end_matches('*')).leak(),
        true => kind.large_c_type,
        false => kind.c_type,
    };
    Ok(Parameter {
        name: name.trim_end_matches("[]"),
        kind: kind.name,
        c_type,
        from_form: form != Form::Plain && kind.name == "status_out",
        large_only: word.starts_with('+'),
        conditional: word.ends_with('?'),
    })
}

fn kind(name: &str, kinds: &[Kind]) -> Result<Kind, String> {
    kinds.iter().find(|kind| kind.name == name).copied().ok_or_else(|| format!("kinds.txt has no `{name}`"))
}
