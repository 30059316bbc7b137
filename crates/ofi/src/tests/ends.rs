//! Processes that exit, die or keep quiet.

use std::time::{Duration, Instant};
use std::{fs, process};

use tutti_transport::fabric::{Fabric, Loss};
use tutti_transport::{Peer, SHORT};

use super::job::{PATIENT, PROVIDERS, run};

/// Ends the process with no farewell.
fn vanish() -> ! {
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
    let processes = run(PROVIDERS, 3, |place| {
        let before = caught_signals();
        let mut rank = place.open(PATIENT);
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
fn what_is_flushed_arrives_though_its_sender_vanishes() {
    run(PROVIDERS, 2, |place| {
        let link_timeout = if place.member.id.rank == 1 { PATIENT } else { Duration::from_secs(1) };
        let mut rank = place.open(link_timeout);
        if rank.number() == 1 {
            (0..40).for_each(|index| rank.send(0, [index; 7], &[index as u8; SHORT]));
            rank.finish();
            rank.place.publish("gone", &[]);
            vanish();
        }
        rank.place.wait_for("gone");
        (0..40).for_each(|index| assert_eq!(rank.receive(1), ([index; 7], vec![index as u8; SHORT])));
        rank.try_send(1, [0; 7], &[]);
        rank.finish();
        assert_eq!(rank.next_loss(), [(Peer(1), Loss::Left)]);
    });
}

#[test]
fn a_busy_peer_is_kept_and_a_dead_one_is_lost() {
    const TIMEOUT: Duration = Duration::from_millis(1500);
    run(PROVIDERS, 2, |place| {
        let mut rank = place.open(TIMEOUT);
        if rank.number() == 1 {
            rank.place.wait_for("enough");
            vanish();
        }
        rank.send(1, [0; 7], &[]);
        let start = Instant::now();
        rank.until(|rank| {
            assert_eq!(rank.fabric.take_lost(), []);
            (start.elapsed() > TIMEOUT * 5 / 4).then_some(())
        });
        rank.place.publish("enough", &[]);
        let lost = rank.next_loss();
        assert!(matches!(lost[..], [(Peer(1), Loss::Unreachable(_))]), "{lost:?}");
        rank.fabric.forget(Peer(1));
        rank.finish();
    });
}
