//! Generates what the journal knows of each C function. A function's number is its place in [`exported`].

use std::collections::BTreeSet;

use crate::exports::{exported, list};
use crate::{Form, Function, Parameter};

/// The source of the enums `Row`, `Name` and `Kind`, and of the tables `DESCRIPTIONS` and `NAMES`.
pub fn descriptions() -> String {
    let functions = exported();
    let parameters = || functions.iter().flat_map(|function| &function.parameters);
    let width = functions.iter().map(|function| function.parameters.len()).max().unwrap_or(0);
    let (mut names, mut rows) = (String::new(), Vec::new());
    for function in &functions {
        let padded = |prefix: &str, word: fn(&Parameter) -> &'static str| {
            let words = function.parameters.iter().map(word).chain(std::iter::repeat("unused"));
            list(words.take(width).map(|word| format!("{prefix}::{}", camel_case(word))))
        };
        rows.push(format!(
            "\nDescription {{ row: Row::{}, form: Form::{:?}, large: {}, names: [{}], kinds: [{}], name: ({}, {}) }}",
            camel_case(function.row),
            form(function),
            function.large,
            padded("Name", |it| it.name),
            padded("Kind", |it| it.kind),
            names.len(),
            names.len() + function.name.len(),
        ));
        names += &function.name;
    }
    [
        "// @generated from api.txt".to_owned(),
        enumeration("Row", functions.iter().map(|function| function.row)),
        enumeration("Name", parameters().map(|it| it.name).chain(["unused"])),
        enumeration("Kind", parameters().map(|it| it.kind).chain(["unused"])),
        format!("pub const NAMES: &str = {names:?};"),
        format!("pub static DESCRIPTIONS: [Description; {}] = [{}];\n", rows.len(), list(rows)),
    ]
    .join("\n")
}

/// A row without forms has one all the same, which shows in its parameters.
fn form(function: &Function) -> Form {
    match function.form {
        Form::Plain if function.parameters.iter().all(|it| it.kind != "request_out") => Form::Blocking,
        Form::Plain if function.row.ends_with("_init") => Form::Persistent,
        Form::Plain => Form::Immediate,
        form => form,
    }
}

fn enumeration(name: &str, words: impl Iterator<Item = &'static str>) -> String {
    let variants = list(BTreeSet::from_iter(words.map(camel_case)));
    format!("#[derive(Clone, Copy, Debug, PartialEq, Eq)] pub enum {name} {{ {variants} }}")
}

fn camel_case(word: &str) -> String {
    word.split('_').map(|part| part[..1].to_uppercase() + &part[1..]).collect()
}
