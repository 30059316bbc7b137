//! Processes that exit, die or keep quiet.

use std::time::{Duration, Instant};
use std::{fs, process, thread};

use tutti_transport::fabric::{Contact, Fabric, Loss};
use tutti_transport::{Frames, JobId, Peer, SHORT};

use super::job::{LONG_TIMEOUT, PROVIDERS, Rank, run};

const TIMEOUT: Duration = Duration::from_millis(1500);

fn losses_within(rank: &mut Rank, time: Duration) -> Vec<(Peer, Loss)> {
    let start = Instant::now();
    rank.until(|rank| Some(rank.fabric.take_lost()).filter(|lost| !lost.is_empty() || start.elapsed() > time))
}

fn signal(process: u32, signal: i32) {
    // SAFETY: this call has no conditions.
    assert_eq!(unsafe { libc::kill(process as i32, signal) }, 0);
}

/// Returns once all of its threads have stopped.
fn stop(process: u32) {
    signal(process, libc::SIGSTOP);
    let is_stopped =
        |task: fs::DirEntry| fs::read_to_string(task.path().join("stat")).unwrap().contains(") T ");
    while !fs::read_dir(format!("/proc/{process}/task")).unwrap().flatten().all(is_stopped) {
        thread::sleep(Duration::from_millis(1));
    }
}

/// Ends the process with no close.
fn exit_abruptly() -> ! {
    // The shm provider's file stays when its process ends like this.
    shm_files(process::id()).for_each(|file| fs::remove_file(file.path()).unwrap());
    // SAFETY: this call has no conditions.
    unsafe { libc::_exit(0) }
}

fn shm_files(process: u32) -> impl Iterator<Item = fs::DirEntry> {
    let is_its =
        move |file: &fs::DirEntry| file.file_name().to_string_lossy().starts_with(&format!("{process}:"));
    fs::read_dir("/dev/shm").unwrap().flatten().filter(is_its)
}

/// A bit for each ordinary signal that has a handler.
fn caught_signals() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
    u64::from_str_radix(mask.trim(), 16).unwrap() & 0x7fff_ffff
}

#[test]
fn an_exit_is_told_and_leaves_no_handler_or_file() {
    let processes = run(PROVIDERS, 3, |setup| {
        let before = caught_signals();
        let mut rank = setup.open(LONG_TIMEOUT);
        assert_eq!(caught_signals(), before);
        match rank.number() {
            0 => {
                assert_eq!(rank.receive(1).1, [1; SHORT]);
                assert_eq!(rank.next_loss(), [(Peer(1), Loss::Left)]);
                assert!(rank.try_send(1, [0; 7], &[]));
                rank.send(2, [0; 7], &[]);
                assert_eq!(rank.next_loss(), [(Peer(2), Loss::Died)]);
                rank.finish();
            }
            1 => {
                rank.send(0, [1; 7], &[1; SHORT]);
                rank.finish();
            }
            _ => drop(rank.receive(0)),
        }
        // The fabric is not dropped, as a C program's is not.
        process::exit(0);
    });
    assert_eq!(processes.into_iter().flat_map(shm_files).count(), 0);
}

#[test]
fn what_is_flushed_arrives_though_its_sender_exits_abruptly() {
    run(PROVIDERS, 2, |setup| {
        let link_timeout = if setup.member.id.rank == 1 { LONG_TIMEOUT } else { Duration::from_secs(1) };
        let mut rank = setup.open(link_timeout);
        if rank.number() == 1 {
            (0..40).for_each(|index| rank.send(0, [index; 7], &[index as u8; SHORT]));
            rank.finish();
            rank.setup.publish("gone", &[]);
            exit_abruptly();
        }
        rank.setup.wait_for("gone");
        (0..40).for_each(|index| assert_eq!(rank.receive(1), ([index; 7], vec![index as u8; SHORT])));
        rank.try_send(1, [0; 7], &[]);
        rank.finish();
        assert_eq!(rank.next_loss(), [(Peer(1), Loss::Left)]);
    });
}

#[test]
fn a_busy_peer_is_kept_and_a_dead_one_is_lost() {
    run(PROVIDERS, 2, |setup| {
        let mut rank = setup.open(TIMEOUT);
        if rank.number() == 1 {
            rank.setup.wait_for("enough");
            exit_abruptly();
        }
        rank.send(1, [0; 7], &[]);
        assert_eq!(losses_within(&mut rank, TIMEOUT * 5 / 4), []);
        rank.setup.publish("enough", &[]);
        let lost = rank.next_loss();
        assert!(matches!(lost[..], [(Peer(1), Loss::Unreachable(_))]), "{lost:?}");
        rank.fabric.forget(Peer(1));
        rank.finish();
    });
}

/// Rank 1 is stopped before it is first sent to, rank 2 in the midst of things, and rank 3 once it has finished.
#[test]
fn stopped_peers_are_kept() {
    // With `shm`, a process may be stopped inside a lock that its senders need.
    run(&["tcp", "udp;ofi_rxd"], 4, |setup| {
        let mut rank = setup.open(TIMEOUT);
        let me = rank.number();
        if me > 0 {
            if me > 1 {
                rank.send(0, [0; 7], &[]);
                rank.flush();
            }
            if me == 3 {
                rank.finish();
            }
            rank.setup.publish(&format!("id of {me}"), &process::id().to_ne_bytes());
            assert_eq!(rank.receive(0).1, [7; SHORT]);
            rank.send(0, [me; 7], &[]);
            return rank.finish();
        }
        let id = |me| u32::from_ne_bytes(rank.setup.wait_for(&format!("id of {me}")).try_into().unwrap());
        let processes = [1, 2, 3].map(id);
        processes.into_iter().for_each(stop);
        let unsent: Vec<u32> = (1..4).filter(|&to| !rank.try_send(to, [0; 7], &[7; SHORT])).collect();
        let lost = losses_within(&mut rank, TIMEOUT * 2);
        processes.iter().for_each(|&process| signal(process, libc::SIGCONT));
        assert_eq!(lost, []);
        unsent.into_iter().for_each(|to| rank.send(to, [0; 7], &[7; SHORT]));
        for from in [2, 3] {
            rank.receive(from);
        }
        (1..4).for_each(|from| assert_eq!(rank.receive(from).0, [from; 7]));
        rank.finish();
    });
}

/// So it is when only the fabric's cable is cut.
#[test]
fn a_peer_that_runs_but_is_not_heard_is_lost() {
    run(&["tcp"], 2, |setup| {
        let mut rank = setup.open(TIMEOUT);
        if rank.number() == 1 {
            rank.receive(0);
            rank.fabric.forget(Peer(0));
            rank.setup.wait_for("lost");
            return;
        }
        rank.send(1, [0; 7], &[]);
        let lost = rank.next_loss();
        assert!(matches!(lost[..], [(Peer(1), Loss::Unreachable(_))]), "{lost:?}");
        rank.setup.publish("lost", &[]);
    });
}

#[test]
fn the_death_of_another_job_is_noticed_with_no_traffic_and_despite_a_fork() {
    run(&["tcp"], 2, |mut setup| {
        let me = setup.member.id.rank;
        setup.member.id.job = JobId(me.into());
        let mut rank = setup.open(TIMEOUT);
        if me == 1 {
            rank.setup.wait_for("enough");
            // SAFETY: the child only sleeps, until rank 0 ends it or has been taken to hang.
            let child = unsafe { libc::fork() };
            if child == 0 {
                thread::sleep(Duration::from_secs(40));
                exit_abruptly();
            }
            rank.setup.publish("child", &child.to_ne_bytes());
            exit_abruptly();
        }
        let mut contact = rank.setup.contact(1);
        contact.id.job = JobId(1);
        rank.fabric.introduce(Peer(9), &contact).unwrap();
        assert_eq!(losses_within(&mut rank, TIMEOUT * 5 / 4), []);
        rank.setup.publish("enough", &[]);
        let lost = rank.next_loss();
        let child = u32::from_ne_bytes(rank.setup.wait_for("child").try_into().unwrap());
        signal(child, libc::SIGKILL);
        assert!(matches!(lost[..], [(Peer(9), Loss::Unreachable(_))]), "{lost:?}");
    });
}

#[test]
fn jobs_that_have_ended_leave_no_entry_in_the_address_vector() {
    run(&["tcp", "shm"], 2, |mut setup| {
        let jobs = (10..14).map(|job| (JobId(job), format!("job {job}")));
        if setup.member.id.rank == 1 {
            for (job, name) in jobs {
                setup.member.id.job = job;
                let mut rank = setup.clone().open(LONG_TIMEOUT);
                rank.fabric.introduce(Peer(9), &setup.contact(0)).unwrap();
                setup.publish(&name, rank.fabric.address());
                assert_eq!(rank.receive(9).1, name.as_bytes());
                rank.finish();
                drop(rank);
                setup.wait_for(&format!("{name} is recycled"));
            }
            return;
        }
        let (mut rank, mut first) = (setup.clone().open(LONG_TIMEOUT), None);
        for (job, name) in jobs {
            let mut contact = Contact { address: setup.wait_for(&name), ..setup.contact(1) };
            contact.id.job = job;
            rank.fabric.introduce(Peer(9), &contact).unwrap();
            rank.send(9, [0; 7], name.as_bytes());
            let entry = rank.fabric.with(|worker| worker.peers.get(Peer(9))?.destination).unwrap();
            assert_eq!(entry, *first.get_or_insert(entry));
            assert_eq!(rank.next_loss(), [(Peer(9), Loss::Left)]);
            rank.fabric.forget(Peer(9));
            rank.until(|rank| rank.fabric.recycle(Peer(9)).then_some(()));
            setup.publish(&format!("{name} is recycled"), &[]);
        }
    });
}
