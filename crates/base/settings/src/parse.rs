//! The forms that a value takes.

use std::time::Duration;

use tutti_topology::Synthetic;

use crate::{FabricKind, OnDeadlock};

/// A value, or a description of what would have been right.
pub type Parsed<T> = Result<T, &'static str>;

pub fn size(text: &str) -> Parsed<usize> {
    let bytes = parse_size::Config::new().with_binary().parse_size(text).ok();
    bytes.and_then(|bytes| bytes.try_into().ok()).ok_or("a size below 16EiB, such as 4096, 64M or 1GiB")
}

pub fn size_or_auto(text: &str) -> Parsed<Option<usize>> {
    let given = (!text.eq_ignore_ascii_case("auto")).then(|| size(text));
    given.transpose().map_err(|_| "auto, or a size such as 0, 4096 or 64M")
}

pub fn switch(text: &str) -> Parsed<bool> {
    match text.to_ascii_lowercase().as_str() {
        "on" | "yes" | "true" | "1" => Ok(true),
        "off" | "no" | "false" | "0" => Ok(false),
        _ => Err("on or off"),
    }
}

pub fn deadlock(text: &str) -> Parsed<OnDeadlock> {
    match switch(text) {
        Ok(is_on) => Ok(if is_on { OnDeadlock::End } else { OnDeadlock::Off }),
        Err(_) => text.eq_ignore_ascii_case("warn").then_some(OnDeadlock::Warn).ok_or("on, warn or off"),
    }
}

pub fn seconds(text: &str) -> Parsed<Duration> {
    let seconds = text.parse().ok().filter(|seconds| (1..=1_000_000).contains(seconds));
    seconds.map(Duration::from_secs).ok_or("a whole number of seconds from 1 to 1000000")
}

pub fn command(text: &str) -> Parsed<Vec<String>> {
    let words = shlex::split(text).filter(|words| !words.is_empty());
    words.ok_or("a command with its quotes closed, such as clang or \"ccache gcc\"")
}

pub fn transport(text: &str) -> Parsed<Option<FabricKind>> {
    let kind = FabricKind::ALL.into_iter().find(|kind| text.eq_ignore_ascii_case(&kind.to_string()));
    (kind.is_some() || text.eq_ignore_ascii_case("auto")).then_some(kind).ok_or("auto, tcp or ofi")
}

pub fn topology(text: &str) -> Parsed<Option<Synthetic>> {
    (!text.eq_ignore_ascii_case("auto")).then(|| text.parse()).transpose()
}

pub fn interface(text: &str) -> Parsed<Option<String>> {
    Ok((!text.eq_ignore_ascii_case("auto")).then(|| text.into()))
}
