//! `--report FILE.html`, and the data in it.

use serde_json::{Value, json};

use crate::Place::{Here, Simulated};
use crate::{Folder, MARKUP, list};

/// What the page's script draws.
pub fn data(page: &str) -> Value {
    let (_, rest) = page.split_once(r#"type="application/json">"#).unwrap();
    let (json, _) = rest.split_once("</script>").unwrap();
    assert!(!json.contains('<'));
    serde_json::from_str(json).unwrap()
}

#[test]
fn has_all_sections_and_keeps_names_as_text() {
    let folder = Folder::new();
    let outcome = folder.run(Simulated, 3, "--report r.html", &["messages", MARKUP]).succeeds();
    assert!(!outcome.stderr.contains("profile"), "{outcome}");
    let page = folder.read("r.html");
    assert!(!page.contains("://") && !page.contains("innerHTML"));
    let data = data(&page);
    assert!(data["command"].as_str().unwrap().ends_with(MARKUP));
    assert_eq!(data["sections"]["simulation"]["hosts"], 3);
    assert_eq!(list(&data["sections"]["profile"]["functions"]).len(), 21);

    let timeline = &data["drawings"]["timeline"];
    let calls = list(&timeline["lanes"]).iter().map(|lane| list(&lane["calls"]).len());
    assert_eq!((calls.sum(), list(&timeline["arrows"]).len(), &timeline["gap"]), (45_usize, 8, &Value::Null));
    assert!(list(&timeline["details"]).iter().any(|it| it["on"] == MARKUP));
    let cells = json!([[0, 1, 3, 130], [0, 2, 1, 10], [1, 0, 1, 20], [1, 2, 1, 50], [2, 0, 2, 80]]);
    assert_eq!(
        data["drawings"]["traffic"]["layers"],
        json!([{ "name": "messages", "block": 1, "cells": cells }])
    );
}

#[test]
fn has_the_traffic_of_windows_and_collectives() {
    let folder = Folder::new();
    folder.run(Here, 3, "--report r.html", &["blocks", "file"]).succeeds();
    let blocks =
        [[0, 1, 4, 203], [0, 2, 3, 201], [1, 0, 2, 200], [1, 2, 2, 200], [2, 0, 3, 204], [2, 1, 3, 202]];
    let layers = json!([
        { "name": "one-sided", "block": 1, "cells": [[0, 1, 1, 7], [2, 0, 1, 9]] },
        { "name": "collectives", "block": 1, "cells": blocks },
    ]);
    assert_eq!(data(&folder.read("r.html"))["drawings"]["traffic"]["layers"], layers);
}

#[test]
fn keeps_both_ends_of_a_long_job() {
    let folder = Folder::new();
    folder.run(Here, 1, "--report r.html", &["ring", "150000"]).succeeds();
    let page = folder.read("r.html");
    let drawings = &data(&page)["drawings"];
    let (timeline, lane) = (&drawings["timeline"], &drawings["timeline"]["lanes"][0]);
    let calls = list(&lane["calls"]);
    assert!((159_990..=160_000).contains(&(calls.len() + list(&timeline["arrows"]).len())));
    let name = |call: &Value| timeline["functions"][call[0].to_string()][0].as_str().unwrap();
    assert_eq!([&calls[0], &calls[calls.len() - 1]].map(name), ["MPI_Comm_rank", "MPI_Finalize"]);
    assert!(timeline["gap"].is_array() && lane["shares"].as_str().unwrap().len() > 4000 * 6);
    assert_eq!(drawings["traffic"]["layers"][0]["cells"], json!([[0, 0, 150_000, 1_200_000]]));
    assert!(page.len() < 16 << 20, "{}", page.len());
}

#[test]
fn has_what_was_printed_of_a_deadlock_and_by_the_checker() {
    let folder = Folder::new();
    let outcome = folder.run(Here, 2, "--check --report r.html", &["cut-short", "deadlock"]).exits_with(1);
    let data = data(&folder.read("r.html"));
    assert_eq!(data["status"], 1);
    for name in ["check", "deadlock"] {
        let text = data["texts"][name].as_str().unwrap().trim();
        assert!(
            !text.is_empty() && text.lines().all(|line| outcome.stderr.contains(line)),
            "{text} in {outcome}"
        );
        assert!(data["sections"][name].is_object());
    }
    let details = list(&data["drawings"]["timeline"]["details"]);
    assert_eq!(details.iter().filter(|it| it["unfinished"] == true).count(), 2);
}
