//! Profiles: their text, the files that hold it, `<trace>` and `<trace_connect>`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tutti_sim_protocol::Profile;

use super::{Element, Read, Reader, file};
use crate::platform::units::{BANDWIDTH, NUMBER, TIME};

/// What a profile's values are.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Quantity {
    Speed,
    Bandwidth,
    Latency,
    State,
}

/// For each `kind` of `<trace_connect>`, whether it is for a link, and what it sets.
const KINDS: [(&str, (bool, Quantity)); 5] = [
    ("HOST_AVAIL", (false, Quantity::State)),
    ("SPEED", (false, Quantity::Speed)),
    ("LINK_AVAIL", (true, Quantity::State)),
    ("BANDWIDTH", (true, Quantity::Bandwidth)),
    ("LATENCY", (true, Quantity::Latency)),
];

impl<'a> Reader<'a> {
    /// The profile in the file that an attribute names, if the element has that attribute.
    pub(super) fn profile_file(
        &mut self,
        element: Element,
        attribute: &str,
        quantity: Quantity,
    ) -> Read<Option<Arc<Profile>>> {
        let Some(name) = element.get(attribute) else { return Ok(None) };
        let others = self.platform.config.path.iter().map(PathBuf::from);
        let folders = self.folders.iter().cloned().chain(others);
        let path = folders.map(|folder| folder.join(name)).find(|path| path.exists());
        let expected = "a file in the platform's folder, the current one, or one that the setting path names";
        let key = (path.ok_or_else(|| element.wrong(attribute, expected))?, quantity);
        if !self.profiles.contains_key(&key) {
            let profile = load(&key.0, quantity).map_err(|cause| element.error(cause))?;
            self.profiles.insert(key.clone(), Arc::new(profile));
        }
        Ok(self.profiles.get(&key).cloned())
    }

    pub(super) fn trace(&mut self, trace: Element<'a>) -> Read {
        trace.allow_leaf("id file periodicity")?;
        let name = trace.require("id")?;
        match self.traces.insert(name, trace) {
            Some(_) => Err(trace.error(format!("there is already a trace named {name}"))),
            None => Ok(()),
        }
    }

    pub(super) fn connect_trace(&mut self, element: Element) -> Read {
        element.allow_leaf("kind trace element")?;
        let (is_link, quantity) = element.choice("kind", &KINDS)?;
        let trace = self.traces.get(element.require("trace")?);
        let trace = *trace.ok_or_else(|| element.wrong("trace", "the id of a <trace>"))?;
        let profile = match self.profile_file(trace, "file", quantity)? {
            Some(profile) => profile,
            None => Arc::new(inline(trace, quantity)?),
        };
        if is_link {
            for link in self.named_links(element, "element")? {
                let details = self.details(link);
                *match quantity {
                    Quantity::Bandwidth => &mut details.bandwidth,
                    Quantity::Latency => &mut details.latency,
                    _ => &mut details.state,
                } = Some(profile.clone());
            }
            return Ok(());
        }
        let point = self.platform.host(element.require("element")?);
        let host = point.and_then(|point| self.platform.places[point.0].host.as_mut());
        let host = Arc::make_mut(host.ok_or_else(|| element.wrong("element", "the id of a host"))?);
        match quantity {
            Quantity::Speed => host.speed_profile = Some(profile),
            _ => host.state_profile = Some(profile),
        }
        Ok(())
    }
}

fn load(path: &Path, quantity: Quantity) -> Result<Profile, String> {
    let text = file(path).map_err(|cause| format!("{}: {cause}", path.display()))?;
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    parse((1..).zip(text.split(['\n', '\r'])), quantity, None)
        .map_err(|(line, cause): (u32, _)| format!("{}:{line}: {cause}", path.display()))
}

fn inline(trace: Element, quantity: Quantity) -> Read<Profile> {
    // Older files say -1 for no period.
    let is_periodic = trace.get("periodicity").is_some_and(|text| !text.starts_with('-'));
    let period = if is_periodic { trace.quantity("periodicity", TIME)? } else { 0.0 };
    // An XML comment cuts the text in two. A place is an offset, and so many lines after it.
    let lines = trace.0.children().filter(|node| node.is_text()).flat_map(|node| {
        (0..)
            .zip(node.text().unwrap_or("").lines())
            .map(move |(line, text)| ((node.range().start, line), text))
    });
    let repeat = (period > 0.0).then_some(((trace.0.range().start, 0), Repeat::Every(period)));
    parse(lines, quantity, repeat).map_err(|((offset, lines), cause): ((_, u32), _)| {
        let mut error = trace.error_at(offset, cause);
        error.line += lines;
        error
    })
}

/// When a profile starts again, in seconds.
#[derive(Clone, Copy)]
enum Repeat {
    Every(f64),
    AfterLast(f64),
}

/// Reads lines that come with their places. An error is a place and a cause.
fn parse<'a, P: Copy>(
    lines: impl Iterator<Item = (P, &'a str)>,
    quantity: Quantity,
    mut repeat: Option<(P, Repeat)>,
) -> Result<Profile, (P, String)> {
    let measure = match quantity {
        Quantity::Bandwidth => BANDWIDTH,
        Quantity::Latency => TIME,
        Quantity::Speed | Quantity::State => NUMBER,
    };
    let (mut changes, mut last) = (Vec::new(), 0.0);
    for (place, line) in lines {
        let line = line.split(['#', '%']).next().unwrap_or("").trim();
        let wrong = |word: &str, expected: &str| (place, format!("\"{word:.80}\" must be {expected}"));
        let time = |word| TIME.parse(word).map_err(|expected| wrong(word, expected));
        let is = str::eq_ignore_ascii_case;
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [] => {}
            [word, ..] if is(word, "STOCHASTIC") => {
                return Err((place, "stochastic profiles are not supported".into()));
            }
            [word, period] if is(word, "PERIODICITY") => repeat = Some((place, Repeat::Every(time(period)?))),
            [word, delay] if is(word, "LOOPAFTER") => repeat = Some((place, Repeat::AfterLast(time(delay)?))),
            [start, _] if time(start)? < last => {
                return Err(wrong(start, &format!("{last} or later, as times rise")));
            }
            [start, value] => {
                last = time(start)?;
                changes.push((last, measure.parse(value).map_err(|expected| wrong(value, expected))?));
            }
            _ => return Err(wrong(line, "a time and a value, or PERIODICITY or LOOPAFTER and a time")),
        }
    }
    let period = repeat.map(|(place, repeat)| {
        let period = match repeat {
            Repeat::Every(period) => period,
            Repeat::AfterLast(delay) => last + delay,
        };
        let cause =
            || format!("the period is {period}, but must be above 0 and at least the last time, {last}");
        if period > 0.0 && period >= last { Ok(period) } else { Err((place, cause())) }
    });
    Ok(Profile { changes, period: period.transpose()? })
}
