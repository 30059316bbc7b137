//! A rank for the launcher's tests. Its arguments are steps, run in order; `2@step` is for rank 2 only.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::process::{Command, exit};
use std::time::Duration;
use std::{env, thread};

use tutti_bootstrap::{Job, RankId, abort, deaths, environment};
use tutti_error::Result;
use tutti_launch::{Program, hosts};

fn main() {
    if let Err(cause) = run() {
        abort(1, &cause.to_string());
    }
}

/// Text that PMI-1 cannot carry as it is.
fn awkward(rank: u32) -> String {
    format!("{rank} =%é\n+.").repeat(rank as usize % 3 * 150)
}

fn run() -> Result {
    let mut job = Job::join()?;
    let (rank, size) = (job.rank(), job.size());
    let mut args = env::args_os().skip(1);
    let mut spawn_on = Vec::new();
    while let Some(step) = args.next() {
        let step = step.to_string_lossy();
        let step = match step.split_once('@') {
            Some((only, step)) if only == rank.to_string() => step,
            Some(_) => continue,
            None => &step,
        };
        let (name, value) = step.split_once('=').unwrap_or((step, ""));
        match name {
            "who" => println!("{rank} of {size}"),
            "hosts" => println!("{:?}", job.hosts()),
            "about" => println!("{:?} {:?} {}", job.appnum(), job.universe_size(), job.was_spawned()),
            "environment" => environment().iter().for_each(|(key, value)| println!("{key}={value}")),
            "exchange" => {
                let next = (rank + 1) % size;
                let key = format!("greeting {value}");
                job.put(&key, &(awkward(rank) + value))?;
                job.fence()?;
                assert_eq!(job.get(next, &key)?, Some(awkward(next) + value));
                assert_eq!(job.get(next, "absent")?, None);
            }
            "get" => println!("{:?}", job.inherited(value)?),
            "publish" => {
                if let Err(cause) = job.publish(value.as_bytes(), b"\xff =%\n") {
                    println!("{:?}: {cause}", cause.class());
                }
            }
            "unpublish" => job.unpublish(value.as_bytes())?,
            "lookup" => println!("{:?}", job.look_up(value.as_bytes())?),
            "await-unpublished" => {
                while job.look_up(value.as_bytes())?.is_some() {
                    thread::sleep(Duration::from_millis(10));
                }
            }
            "fence" => job.fence()?,
            // Waits for so many deaths, and prints their jobs and ranks.
            "dead" => {
                let deaths = deaths().unwrap();
                while let count = deaths.log.count()
                    && deaths.dead().count() < value.parse().unwrap()
                {
                    deaths.log.await_more(count);
                }
                println!("{:?}", BTreeSet::from_iter(deaths.dead().map(|id| (id.job, id.rank))));
            }
            "expel" => {
                deaths().unwrap().expel(RankId { job: 0, rank: value.parse().unwrap() }, "cannot reach it")
            }
            "abort-with" => {
                deaths().unwrap().abort(&[RankId { job: 0, rank: value.parse().unwrap() }], 7, "oops")
            }
            "finish" => job.finish()?,
            "resume" => job.resume()?,
            "hang" => thread::sleep(Duration::from_secs(60)),
            "pid" => println!("{}", std::process::id()),
            "read" => {
                // SAFETY: getchar has no preconditions.
                thread::spawn(|| unsafe { libc::getchar() });
                thread::sleep(Duration::from_millis(100));
            }
            "exit" => exit(value.parse().unwrap()),
            "abort" => {
                // SAFETY: the format is a C string without conversions.
                unsafe { libc::printf(c"buffered by C\n".as_ptr()) };
                abort(value.parse().unwrap(), "out of luck")
            }
            // SAFETY: raise has no preconditions.
            "raise" => _ = unsafe { libc::raise(value.parse().unwrap()) },
            "sh" => assert!(Command::new("bash").args(["-c", value]).status().unwrap().success()),
            "on" => spawn_on = hosts::parse_list(value)?,
            // The command and its arguments follow, up to a semicolon.
            "spawn" => {
                let (ranks, wdir) =
                    value.split_once(',').map_or((value, None), |(n, wdir)| (n, Some(wdir.into())));
                let program = Program::new(args.next().unwrap(), ranks.parse().unwrap());
                let args: Vec<OsString> = args.by_ref().take_while(|arg| arg != ";").collect();
                let program = Program { args, wdir, hosts: spawn_on.clone().into(), ..program };
                if let Err(cause) = job.spawn(&[program], &[("port", "a b=c")]) {
                    println!("{:?}: {cause}", cause.class());
                }
            }
            "rest" => args.by_ref().take_while(|arg| arg != "end").for_each(|arg| println!("{arg:?}")),
            _ => panic!("unknown step {step}"),
        }
    }
    Ok(())
}
