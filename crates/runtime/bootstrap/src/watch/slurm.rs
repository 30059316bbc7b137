//! Asking Slurm whether a step still runs on all its nodes. Each question goes to every node, so they grow rarer.

use std::env;
use std::ffi::OsString;
use std::process::{Command, Stdio};
use std::time::Duration;

use tutti_sys::process;

use super::{TICK, hydra};

/// The ticks before the first host's first question, and how many more each further host waits.
const FIRST_PAUSE: u64 = 4;
const PAUSE_PER_HOST: u64 = 2;
const LONGEST_PAUSE: u64 = 3600;

/// After so long, `srun` gives up on a node whose tasks have not started.
const LAUNCH_TIMEOUT: Duration = Duration::from_secs(600);

pub(super) struct Step {
    /// `JOB.STEP`
    id: String,
    link_timeout: Duration,
    /// Whether every node is known to have started its tasks. Until then, one without any may be late.
    has_started: bool,
    ticks: u64,
    pause: u64,
    next_question: u64,
}

impl Step {
    /// The id of this process's step, if that is the job of this name.
    pub fn id_of_job(job: &str) -> Option<String> {
        id_in(&Vec::from_iter(env::vars_os()))
            .filter(|id| job.strip_prefix("slurm.pmix.").unwrap_or(job) == id)
    }

    /// The id of the step whose tasks are Hydra's proxies.
    pub fn id_of_proxies() -> Option<String> {
        id_in(&process::first_variables(hydra::proxy_in_step()?))
    }

    /// A step as a rank on the `host` of this number sees it.
    pub fn new(id: String, host: u32, link_timeout: Duration) -> Self {
        let pause = FIRST_PAUSE + PAUSE_PER_HOST * u64::from(host);
        Self { id, link_timeout, has_started: false, ticks: 0, pause, next_question: pause }
    }

    pub fn note_started(&mut self) {
        self.has_started = true;
    }

    /// To be called at each tick.
    pub fn has_lost_a_node(&mut self) -> bool {
        self.ticks += 1;
        if self.ticks < self.next_question {
            return false;
        }
        self.next_question += self.pause;
        self.pause = self.pause.max(LONGEST_PAUSE.min(2 * self.pause));
        let Some((nodes, log)) =
            run("sstat", &["-vv", "--noheader", "--format=nodelist", "--jobs", &self.id])
        else {
            return false;
        };
        self.has_started |= !nodes.trim().is_empty();
        // It says this of the whole step if any node has no task of it.
        nodes.trim().is_empty()
            && log.contains("has already completed")
            && (self.has_started || self.is_overdue())
    }

    fn is_overdue(&self) -> bool {
        let waited = TICK * self.ticks as u32;
        waited >= self.link_timeout && (waited >= LAUNCH_TIMEOUT || has_no_prolog_before_tasks())
    }
}

fn id_in(variables: &[(OsString, OsString)]) -> Option<String> {
    let value_of = |name| variables.iter().find(|it| it.0 == name)?.1.to_str();
    Some(format!("{}.{}", value_of("SLURM_JOB_ID")?, value_of("SLURM_STEP_ID")?))
}

/// A node's prolog runs when its first step starts, unless it has run when the job did.
fn has_no_prolog_before_tasks() -> bool {
    let Some((config, _)) = run("scontrol", &["show", "config"]) else { return false };
    let entries = || {
        config.lines().filter_map(|line| line.split_once('=')).map(|(key, value)| (key.trim(), value.trim()))
    };
    let Some((_, flags)) = entries().find(|&(key, _)| key == "PrologFlags") else { return false };
    let has_prolog =
        entries().any(|(key, value)| key.split('[').next() == Some("Prolog") && value != "(null)");
    !has_prolog || flags.contains("Alloc") && !flags.contains("NoHold")
}

/// A command's standard output and error.
fn run(command: &str, arguments: &[&str]) -> Option<(String, String)> {
    let output = Command::new(command).args(arguments).stdin(Stdio::null()).output().ok()?;
    Some((String::from_utf8_lossy(&output.stdout).into(), String::from_utf8_lossy(&output.stderr).into()))
}
