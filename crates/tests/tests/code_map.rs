//! The table at the top of `docs/architecture.md` names every crate, and no dependency goes up it. Few crates call
//! the OS.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tutti_tests::{repository, run};

/// Each crate of the table, with the number of its row.
fn rows() -> BTreeMap<String, usize> {
    let page = fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    let table =
        page.lines().skip_while(|line| !line.starts_with('|')).take_while(|line| line.starts_with('|'));
    let mut rows = BTreeMap::new();
    for (row, line) in table.enumerate() {
        let crates = line.split('|').nth(1).expect("the first column holds the crates");
        for name in crates.split('`').skip(1).step_by(2) {
            assert!(rows.insert(name.to_owned(), row).is_none(), "the code map has `{name}` twice");
        }
    }
    rows
}

/// Each crate of the workspace, with those that it is built from: ours by their folders, and others by their names.
/// Its tests may use any.
fn dependencies() -> BTreeMap<String, Vec<String>> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(repository()).args(["metadata", "--no-deps", "--offline", "--format-version=1"]);
    let metadata: Value = serde_json::from_str(&run(&mut cargo).succeeds().stdout).unwrap();
    let crates = repository().join("crates");
    let name = |folder: &Path| folder.strip_prefix(&crates).unwrap().display().to_string();
    let packages = metadata["packages"].as_array().unwrap().iter().map(|package| {
        let manifest = Path::new(package["manifest_path"].as_str().unwrap());
        let used = package["dependencies"].as_array().unwrap().iter().filter(|used| used["kind"] != "dev");
        let label = |used: &Value| match used["path"].as_str() {
            Some(path) => name(Path::new(path)),
            None => used["name"].as_str().unwrap().to_owned(),
        };
        (name(manifest.parent().unwrap()), used.map(label).collect())
    });
    packages.collect()
}

#[test]
fn dependencies_hold_to_the_code_map() {
    let (rows, crates) = (rows(), dependencies());
    let mut faults = Vec::new();
    for name in rows.keys().filter(|&name| !crates.contains_key(name)) {
        faults.push(format!("there is no crate `{name}`"));
    }
    for (name, used) in &crates {
        let Some(row) = rows.get(name) else {
            faults.push(format!("`{name}` has no row"));
            continue;
        };
        for above in used.iter().filter(|&used| rows.get(used).is_some_and(|other| other < row)) {
            faults.push(format!("`{name}` depends on `{above}`, which stands above it"));
        }
    }
    assert!(faults.is_empty(), "in the table of docs/architecture.md:\n{}", faults.join("\n"));
}

#[test]
fn only_the_lowest_crates_call_the_os() {
    let mut crates = dependencies();
    crates.retain(|_, used| used.iter().any(|used| used == "libc" || used == "rustix"));
    // `sim/preload` stands in for the C library.
    let allowed = ["base/sys", "base/topology", "sim/preload"];
    assert_eq!(Vec::from_iter(crates.keys()), allowed, "other crates reach the OS through `base/sys`");
}

#[test]
fn the_guide_names_files_and_functions_that_exist() {
    let page = fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    for line in page.lines() {
        let quoted: Vec<_> = line.split('`').skip(1).step_by(2).collect();
        for path in quoted.iter().filter(|text| text.contains("/src")) {
            assert!(repository().join("crates").join(path).exists(), "there is no {path}");
        }
        if let [function, file, ..] = quoted[..]
            && line.starts_with(&format!("| `{function}` | `{file}` |"))
        {
            let source = fs::read_to_string(repository().join("crates").join(file)).unwrap();
            assert!(source.contains(&format!("fn {function}")), "{file} has no {function}");
        }
    }
}
