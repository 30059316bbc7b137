//! The page in Chromium.

use std::fs;
use std::os::unix::fs::MetadataExt;

use serde_json::{Value, json};
use tutti_tests::{Program, has_programs, installed, run, time_limited};

use crate::Place::Simulated;
use crate::{Folder, MARKUP, list};

/// It comes before the page's script, and replaces the page with what it has seen.
const PROBE: &str = "<script>
const errors = [];
// Virtual time has no frames.
requestAnimationFrame = draw => setTimeout(draw);
ResizeObserver = function (resized) { this.observe = () => setTimeout(resized); };
onerror = message => errors.push(message);
const press = () => document.querySelectorAll('#curve button').forEach((it, at) => setTimeout(() => it.click(), 100 * at));
addEventListener('load', press);
onload = () => setTimeout(() => {
  const all = selector => [...document.querySelectorAll(selector)];
  const rows = id => all(`#${id} tbody tr`).map(row => [...row.cells].map(cell => cell.textContent));
  const sites = rows('sites');
  all('#sites th button').find(it => it.textContent == 'Function')?.click();
  const isDrawn = it => it.getContext('2d').getImageData(0, 0, it.width, it.height).data.some(byte => byte);
  const seen = JSON.stringify({
    errors, sites, scaling: rows('scaling'), sorted: rows('sites').map(row => row[0]), width: innerWidth,
    command: all('h1')[0].textContent, sections: all('section').map(it => it.id), drawn: all('canvas').map(isDrawn),
    cut: all('html, section, .scrolls').filter(it => it.scrollWidth > it.clientWidth).map(it => it.closest('section')?.id),
  });
  document.body.replaceChildren(Object.assign(document.createElement('script'), { type: 'text/plain', text: `SEEN${seen}SEEN` }));
}, 500);
</script>";

/// What the browser makes of `r.html`.
fn seen(folder: &Folder, width: u32) -> Value {
    let probed = folder.read("r.html").replacen("<body>", &format!("<body>{PROBE}"), 1);
    fs::write(folder.path("probed.html"), probed).unwrap();
    let mut chromium = time_limited("chromium");
    chromium.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]);
    chromium.args([
        "--disable-background-networking",
        "--disable-component-update",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ]);
    // It refuses to start as root otherwise.
    chromium.args((folder.0.path().metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
    chromium.arg(format!("--user-data-dir={}", folder.path("profile").display()));
    chromium.arg(format!("--window-size={width},900")).args(["--virtual-time-budget=5000", "--dump-dom"]);
    let outcome = run(chromium.arg(folder.path("probed.html"))).succeeds();
    let text = outcome.stdout.rsplit("SEEN").nth(1).unwrap_or_else(|| panic!("{outcome}"));
    serde_json::from_str(text).unwrap()
}

#[test]
fn the_page_is_drawn_and_no_column_is_cut_off() {
    if !has_programs(&["chromium"]) {
        return;
    }
    let folder = Folder::new();
    folder.run(Simulated, 3, "--report r.html", &["messages", MARKUP]).succeeds();
    for width in [1024, 1300, 1600] {
        let seen = seen(&folder, width);
        assert_eq!(json!([seen["width"], seen["errors"], seen["cut"]]), json!([width, [], []]));
        assert_eq!(seen["sections"], json!(["timeline", "calls", "sites", "traffic", "simulation"]));
        assert!(
            list(&seen["drawn"]).len() >= 2 && list(&seen["drawn"]).iter().all(|it| it == true),
            "{seen}"
        );
        assert!(seen["command"].as_str().unwrap().ends_with(MARKUP));
        assert!(
            list(&seen["sites"]).iter().any(|row| row[1].as_str().unwrap().starts_with("jobs.c:")),
            "{seen}"
        );
        assert!(list(&seen["sorted"]).iter().map(Value::as_str).rev().is_sorted(), "{seen}");
    }
}

#[test]
fn a_scaling_study_is_drawn() {
    if !has_programs(&["chromium"]) {
        return;
    }
    let folder = Folder::new();
    let mut study = time_limited(installed("bin/mpiexec"));
    study
        .current_dir(&folder.0)
        .args("--simulate fat-tree --compute off -n 2,4,16 --report r.html".split(' '));
    run(study.arg(Program::named("simulation/amdahl").binary()).arg(MARKUP)).succeeds();
    for width in [800, 1600] {
        let seen = seen(&folder, width);
        assert_eq!(json!([seen["errors"], seen["cut"], seen["drawn"]]), json!([[], [], [true]]));
        assert_eq!(seen["sections"], json!(["scaling", "curve"]));
        assert_eq!(list(&seen["scaling"]).len(), 3);
        assert_eq!(seen["scaling"][1], json!(["4", "6.00 s", "1.67", "83.3%", "", "75.0%", "0.0%", "25.0%"]));
        assert!(seen["command"].as_str().unwrap().ends_with(MARKUP));
    }
}
