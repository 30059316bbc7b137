//! Reads and writes of windows between real endpoints. Atomics are tested through MPI, by `rma/fabric.c`.

use tutti_transport::fabric::Fabric;
use tutti_transport::{Access, Frames, Peer, RemoteKey, RemoteWindows};
use zerocopy::{FromBytes, IntoBytes};

use super::job::{LONG_TIMEOUT, Rank, run};

const LEN: usize = (9 << 20) + 100;

/// Rank 1 makes no call while rank 0 writes all of its window but the ends, and reads it back.
fn write_and_read(mut rank: Rank) {
    let mut bytes = vec![0; LEN];
    fastrand::Rng::with_seed(6).fill(&mut bytes[1..LEN - 1]);
    let mut room = vec![0; LEN];
    if rank.number() == 1 {
        // SAFETY: the room outlives its registration.
        let key = unsafe { rank.fabric.register_window(room.as_mut_ptr(), LEN) }.unwrap();
        rank.setup.publish("key", key.0.as_bytes());
        rank.setup.wait_for("done");
        rank.fabric.deregister_window(key);
    } else {
        let key = RemoteKey(FromBytes::read_from_bytes(&rank.setup.wait_for("key")).unwrap());
        rank.fabric.introduce(Peer(1), &rank.setup.contact(1)).unwrap();
        let write = |start: usize, len| (start, len, Access::Write(bytes[start..].as_ptr()));
        for accesses in
            [vec![write(1, 7), write(8, LEN - 9)], vec![(0, LEN, Access::Read(room.as_mut_ptr()))]]
        {
            // SAFETY: they lie in the window and in the buffers, which are left alone meanwhile.
            let start =
                |(start, len, access)| unsafe { rank.fabric.access(Peer(1), key.skip(start), len, access) };
            for completion in Vec::from_iter(accesses.into_iter().map(start)) {
                // Else the deadlock detector would take the wait for a hang.
                rank.until(|rank| rank.fabric.is_flushed().then_some(()));
                assert!(completion.get().is_some());
            }
        }
        rank.setup.publish("done", &[]);
    }
    assert!(room == bytes);
    rank.finish();
}

#[test]
fn a_busy_process_has_its_window_written_and_read() {
    run(&["tcp", "shm"], 2, |setup| write_and_read(setup.open(LONG_TIMEOUT)));
}

#[test]
fn buffers_that_cannot_be_registered_go_through_slots() {
    run(&["tcp"], 2, |setup| {
        write_and_read(setup.open_with(LONG_TIMEOUT, |attributes| {
            (attributes.registers_local, attributes.refuses_buffers) = (true, true)
        }))
    });
}
