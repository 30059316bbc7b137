//! `--suppress FILE`: the findings that a user knows of and does not want to see.

use std::path::Path;
use std::str::FromStr;

use serde::Deserialize;
use serde::de::IntoDeserializer;
use serde::de::value::Error;
use wildmatch::WildMatch;

use crate::{Finding, Kind, Side};

/// Each is a kind, or none for any, and a pattern for one of a finding's calls.
#[derive(Default)]
pub struct Suppressions(Vec<(Option<Kind>, WildMatch)>);

impl FromStr for Suppressions {
    /// It starts with the number of the line.
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lines = text
            .trim_start_matches('\u{feff}')
            .lines()
            .map(|line| line.split('#').next().unwrap_or_default().trim());
        let lines = (1..).zip(lines).filter(|(_, line)| !line.is_empty());
        let rules = lines.map(|(number, line)| rule(line).map_err(|cause| format!("{number}: {cause}")));
        rules.collect::<Result<_, _>>().map(Self)
    }
}

fn rule(line: &str) -> Result<(Option<Kind>, WildMatch), String> {
    let Some((kind, pattern)) = line.split_once(char::is_whitespace) else {
        return Err(format!("{line:?} needs both a kind and a pattern, as in \"leak libhdf5*\""));
    };
    let name = kind.trim_matches(['[', ']']).to_lowercase();
    let kind = (name != "*").then(|| Kind::deserialize(name.into_deserializer())).transpose();
    let kind = kind.map_err(|cause: Error| cause.to_string().replace("variant", "kind"))?;
    Ok((kind, WildMatch::new_case_insensitive(pattern.trim())))
}

/// What a pattern may name a call by.
fn names(Side { call, place, .. }: &Side) -> impl Iterator<Item = String> {
    let lined = place.file.as_ref().zip(place.line).map(|(file, line)| format!("{file}:{line}"));
    let library_file =
        place.library_line.as_ref().and_then(|it| it.rsplit_once(':')).map(|it| it.0.to_owned());
    let paths = [
        lined,
        place.file.clone(),
        Some(place.module.clone()),
        place.library.clone(),
        place.library_line.clone(),
        library_file,
    ];
    let with_base =
        |path: String| [Path::new(&path).file_name().unwrap_or_default().display().to_string(), path];
    let functions = [Some((*call).into()), place.function.clone(), place.through.clone()];
    paths.into_iter().flatten().flat_map(with_base).chain(functions.into_iter().flatten())
}

impl Suppressions {
    /// Adds those of another file.
    pub fn extend(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    pub(crate) fn hide(&self, finding: &Finding) -> bool {
        let mut rules = self.0.iter().filter(|(kind, _)| kind.is_none_or(|kind| kind == finding.kind));
        rules.any(|(_, pattern)| finding.sides.iter().flat_map(names).any(|name| pattern.matches(&name)))
    }
}
