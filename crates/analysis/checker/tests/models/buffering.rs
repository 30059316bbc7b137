//! Random programs, against an interpreter that runs them with buffering and without.

use std::collections::HashMap;

use fastrand::Rng;
use tutti_checker::Kind;
use tutti_journal::{Data, Outcome, Record};

use crate::job::{Job, routine};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Mode {
    Standard,
    Synchronous,
    Buffered,
    Receive,
}

/// A source, a destination and a tag.
type Channel = [u32; 3];

/// A wait has the name of its start.
#[derive(Clone, Copy)]
enum Statement {
    Start { name: usize, mode: Mode, channel: Channel },
    Wait { name: usize },
    Barrier,
}

/// A safe program, in which a few neighbouring statements are then swapped.
fn programs(rng: &mut Rng, size: u32, len: usize) -> Vec<Vec<Statement>> {
    let mut programs = vec![Vec::new(); size as usize];
    for name in (0..len).map(|step| 2 * step) {
        if rng.u8(..8) == 0 {
            programs.iter_mut().for_each(|program| program.push(Statement::Barrier));
            continue;
        }
        let channel = [rng.u32(..size), rng.u32(..size), rng.u32(..2)];
        let mode = [Mode::Standard, Mode::Standard, Mode::Synchronous, Mode::Buffered][rng.usize(..4)];
        let ends = [(channel[0], name, mode), (channel[1], name + 1, Mode::Receive)];
        for (rank, name, mode) in ends {
            programs[rank as usize].push(Statement::Start { name, mode, channel });
        }
        ends.into_iter().for_each(|(rank, name, _)| programs[rank as usize].push(Statement::Wait { name }));
    }
    for _ in 0..rng.usize(..40) {
        let program = &mut programs[rng.usize(..size as usize)];
        let place = rng.usize(..program.len().clamp(1, 12));
        let place = program.len().saturating_sub(place + 2);
        match program.get(place..place + 2) {
            Some([Statement::Start { name, .. }, Statement::Wait { name: other }]) if name == other => {}
            Some(_) => program.swap(place, place + 1),
            None => {}
        }
    }
    programs
}

fn terminates(programs: &[Vec<Statement>], buffers: bool) -> bool {
    let (mut places, mut barriers) = (vec![0; programs.len()], vec![(0, false); programs.len()]);
    let (mut started, mut requests) = (HashMap::<_, usize>::new(), HashMap::new());
    loop {
        let before = (places.clone(), barriers.clone());
        for (rank, program) in programs.iter().enumerate() {
            let goes_on = match program.get(places[rank]) {
                Some(&Statement::Start { name, mode, channel }) => {
                    let count = started.entry((channel, mode == Mode::Receive)).or_default();
                    *count += 1;
                    requests.insert(name, (mode, channel, *count)).is_none()
                }
                Some(Statement::Wait { name }) => match requests[name] {
                    (Mode::Buffered, ..) => true,
                    (Mode::Standard, ..) if buffers => true,
                    (mode, channel, nth) => started.get(&(channel, mode != Mode::Receive)) >= Some(&nth),
                },
                Some(Statement::Barrier) => {
                    let (count, is_inside) = barriers[rank];
                    barriers[rank] = (count + usize::from(!is_inside), true);
                    let is_open = barriers.iter().all(|other| other.0 >= barriers[rank].0);
                    barriers[rank].1 = !is_open;
                    is_open
                }
                None => false,
            };
            places[rank] += usize::from(goes_on);
        }
        if (&places, &barriers) == (&before.0, &before.1) {
            return places.iter().zip(programs).all(|(&place, program)| place == program.len());
        }
    }
}

fn journals(programs: &[Vec<Statement>]) -> Job {
    let calls = ["MPI_Isend", "MPI_Issend", "MPI_Ibsend", "MPI_Irecv"].map(routine);
    let [wait, barrier] = ["MPI_Wait", "MPI_Barrier"].map(routine);
    let (mut job, mut ops) = (Job::new(programs.len() as u32), HashMap::new());
    for (rank, program) in (0..).zip(programs) {
        for (line, &statement) in program.iter().enumerate() {
            match statement {
                Statement::Start { name, mode, channel: [source, dest, tag] } => {
                    let at = job.call(rank, calls[mode as usize], line);
                    let op = match mode {
                        Mode::Receive => {
                            job.transfer(rank, Record::Receive, at, [source, tag], Data::default())
                        }
                        _ => job.transfer(rank, Record::Send, at, [dest, tag], Data::default()),
                    };
                    ops.insert(name, op);
                }
                Statement::Wait { name } => {
                    let at = job.call(rank, wait, line);
                    job.wait(rank, at, ops[&name]);
                }
                Statement::Barrier => {
                    let at = job.call(rank, barrier, line);
                    job.collective(rank, at, Outcome::Done);
                }
            }
        }
    }
    job
}

#[test]
fn a_program_is_reported_if_it_hangs_without_buffering() {
    let mut outcomes = [0; 2];
    for seed in 0..2000 {
        let rng = &mut Rng::with_seed(seed);
        // The long ones are replayed while their journals still come.
        let (size, len) = (rng.u32(1..5), if seed % 50 == 0 { 1000 } else { 8 });
        let programs = programs(rng, size, len);
        if terminates(&programs, true) {
            let (hangs, found) = (!terminates(&programs, false), journals(&programs).check(rng).findings);
            assert_eq!(!found.is_empty(), hangs, "seed {seed}: {found:?}");
            assert!(found.iter().all(|it| it.kind == Kind::Buffering), "seed {seed}: {found:?}");
            outcomes[usize::from(hangs)] += 1;
        }
    }
    assert!(outcomes.iter().all(|&count| count > 100), "{outcomes:?}");
}
