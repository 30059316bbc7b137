//! Values as users write them, and the docs against the table.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use tutti_error::Result;
use tutti_settings::{Compilers, Settings, VARIABLES};

fn with(variable: &str, value: &str) -> Result<Settings> {
    Settings::from_lookup(|name| (name == variable).then(|| value.into()))
}

#[test]
fn absent_and_blank_values_are_the_defaults() {
    let Settings { buffer_limit, single_copy, link_timeout, .. } = Settings::default();
    assert_eq!((buffer_limit, single_copy, link_timeout.as_secs()), (256 << 20, true, 30));
    assert_eq!(with("TUTTI_BUFFER_LIMIT", " "), Ok(Settings::default()));
}

#[test]
fn sizes_take_binary_suffixes() {
    for (text, bytes) in
        [("0", 0), ("4096", 4096), ("64M", 64 << 20), ("1GiB", 1 << 30), ("1.5 kb", 1536), (" 2k\r", 2048)]
    {
        assert_eq!(with("TUTTI_BUFFER_LIMIT", text).unwrap().buffer_limit, bytes, "{text:?}");
    }
}

#[test]
fn switches_ignore_case() {
    for (text, on) in [("OFF", false), ("0", false), ("False", false), ("yes", true), ("1", true)] {
        assert_eq!(with("TUTTI_SINGLE_COPY", text).unwrap().single_copy, on, "{text}");
    }
}

#[test]
fn times_are_whole_seconds() {
    assert_eq!(with("TUTTI_LINK_TIMEOUT", " 5").unwrap().link_timeout.as_secs(), 5);
    for text in ["0", "-1", "1.5", "soon", "99999999999999999999"] {
        assert!(with("TUTTI_LINK_TIMEOUT", text).is_err(), "{text}");
    }
}

#[test]
fn commands_split_as_in_a_shell() {
    let compilers = |text: &str| Compilers::from_lookup(|_| Some(text.into()));
    assert_eq!(compilers("ccache '/my tools/gcc'").unwrap().c, ["ccache", "/my tools/gcc"]);
    assert!(compilers("'gcc").is_err() && compilers("# gcc").is_err());
}

#[test]
fn bad_values_are_named() {
    for text in ["lots", "-1", "M", "12Q", "16EiB", "99999999999999999999999", "1e999"] {
        let message = with("TUTTI_BUFFER_LIMIT", text).unwrap_err().to_string();
        assert!(
            message.starts_with(&format!("TUTTI_BUFFER_LIMIT is {text:?}, but must be a size")),
            "{message}"
        );
    }
    let message = with("TUTTI_SINGLE_COPY", "maybe").unwrap_err().to_string();
    assert_eq!(message, "TUTTI_SINGLE_COPY is \"maybe\", but must be on or off");
    assert!(Settings::from_lookup(|_| Some(OsString::from_vec(vec![0xff]))).is_err());
}

#[test]
fn the_docs_hold_the_table() {
    let documented =
        include_str!("../../../../docs/settings.md").lines().filter(|line| line.starts_with("| `TUTTI_"));
    let table: Vec<_> =
        VARIABLES.iter().map(|v| format!("| `{}` | `{}` | {} |", v.name, v.default, v.description)).collect();
    assert!(documented.eq(&table), "docs/settings.md should have these rows:\n{}", table.join("\n"));
}
