//! Frames and reads between real endpoints.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use fastrand::Rng;
use tutti_transport::fabric::{Contact, Fabric, Loss};
use tutti_transport::{Frames, GetRequest, Header, JobId, Peer, RemoteKey, RemoteMemory, SHORT, Secret};

use super::job::{LONG_TIMEOUT, LOOPBACK, PROVIDERS, Rank, member, payload_of, run};
use crate::attributes::LongMessages;
use crate::endpoint::{BATCH, Completions, Endpoint, Local};
use crate::provider::{Place, Provider};
use crate::stream::{BACKLOG, WINDOW};
use crate::wire::ENVELOPE;

/// What a frame of the random traffic is, in the first word of its header.
const DATA: u32 = 0;
const RTS: u32 = 1;
const FIN: u32 = 2;

fn get_request(key: [u32; 4], room: &mut [u8], token: u32) -> GetRequest {
    let key = RemoteKey(zerocopy::transmute!(key));
    GetRequest { key, into: room.as_mut_ptr(), len: room.len(), token, wants_help: false }
}

/// The model: whether a pair's message with this index goes by rendezvous, and its bytes.
fn model(from: u32, to: u32, index: u32, fragment: usize, allows_reads: bool) -> (bool, Vec<u8>) {
    let mut random = Rng::with_seed(u64::from(from) << 48 | u64::from(to) << 32 | u64::from(index));
    let (is_rendezvous, len) = match random.u32(..100) {
        0..4 if !allows_reads => (false, fragment),
        _ if allows_reads && (from, to, index) == (0, 1, 77) => (true, (4 << 20) + 1),
        0..4 => (true, random.usize(1..300_000)),
        4..10 => (false, fragment),
        10..30 => (false, random.usize(..fragment)),
        _ => (false, random.usize(..100)),
    };
    let mut bytes = vec![0; len];
    random.fill(&mut bytes);
    (is_rendezvous, bytes)
}

/// Every rank sends so many messages to each other one, and checks all that it gets against the model.
fn exchange(mut rank: Rank, count: u32) {
    let (me, ranks, fragment) = (rank.number(), rank.setup.member.ranks, rank.fabric.limits().fragment);
    assert!(fragment >= SHORT && fragment.is_multiple_of(64));
    let allows_reads = !rank.fabric.address().starts_with(b"udp;ofi_rxd");
    if !allows_reads {
        // SAFETY: the bytes are static.
        assert!(unsafe { rank.fabric.register(Peer((me + 1) % ranks), b"long".as_ptr(), 4) }.is_none());
    }
    let mut outgoing: Vec<VecDeque<(Header, Vec<u8>)>> = vec![VecDeque::new(); ranks as usize];
    let (mut registered, mut gets, mut next) = (HashMap::new(), HashMap::new(), vec![0; ranks as usize]);
    for (to, index) in
        (0..ranks).filter(|&to| to != me).flat_map(|to| (0..count).map(move |index| (to, index)))
    {
        let (is_rendezvous, bytes) = model(me, to, index, fragment, allows_reads);
        outgoing[to as usize].push_back(if is_rendezvous {
            // SAFETY: the bytes are kept until they are deregistered.
            let key = unsafe { rank.fabric.register(Peer(to), bytes.as_ptr(), bytes.len()) }.unwrap();
            registered.insert((to, index), (key, bytes));
            let [a, b, c, d]: [u32; 4] = zerocopy::transmute!(key.0);
            ([RTS, index, a, b, c, d, 0], Vec::new())
        } else {
            ([DATA, index, 0, 0, 0, 0, !index], bytes)
        });
    }
    rank.until(|rank| {
        assert!(rank.fabric.take_lost().iter().all(|(_, loss)| *loss == Loss::Left));
        let mut cursor = 0;
        while let Some(peer @ Peer(from)) = rank.fabric.poll(&mut cursor) {
            while let Some(frame) = rank.fabric.peek(peer) {
                let [kind, index, a, b, c, d, last] = frame.header;
                if kind == FIN {
                    rank.fabric.deregister(registered.remove(&(from, index)).unwrap().0);
                } else {
                    let (is_rendezvous, bytes) = model(from, me, index, fragment, allows_reads);
                    assert_eq!((index, kind == RTS), (next[from as usize], is_rendezvous));
                    next[from as usize] += 1;
                    if is_rendezvous {
                        let (mut room, token) = (vec![0; bytes.len()], from << 24 | index);
                        // SAFETY: the room is kept until the token comes.
                        unsafe { rank.fabric.get(peer, get_request([a, b, c, d], &mut room, token)) };
                        gets.insert(token, (room, bytes));
                    } else {
                        assert!(payload_of(frame) == bytes && last == !index);
                    }
                }
                rank.fabric.consume(peer);
            }
        }
        while let Some(token) = rank.fabric.take_completed() {
            let (room, bytes) = gets.remove(&token).unwrap();
            assert!(room == bytes);
            outgoing[token as usize >> 24].push_back(([FIN, token & 0xff_ffff, 0, 0, 0, 0, 0], Vec::new()));
        }
        for (to, frames) in (0..).zip(&mut outgoing) {
            while frames.pop_front_if(|(header, bytes)| rank.try_send(to, *header, bytes)).is_some() {}
        }
        let has_all = next.iter().sum::<u32>() == count * (ranks - 1) && gets.is_empty();
        (has_all && registered.is_empty() && outgoing.iter().all(VecDeque::is_empty)).then_some(())
    });
    rank.finish();
}

#[test]
fn random_traffic_arrives_as_it_was_sent() {
    run(PROVIDERS, 3, |setup| exchange(setup.open(LONG_TIMEOUT), 300));
}

#[test]
fn long_messages_are_pulled_as_on_efa() {
    run(&["tcp", "shm"], 3, |setup| {
        let rank = setup.open_with(LONG_TIMEOUT, |attributes| {
            (attributes.long_messages, attributes.transmits) = (LongMessages::Pulled, 2)
        });
        exchange(rank, 300);
    });
}

#[test]
fn a_stream_goes_in_batches_and_its_end_arrives_while_the_sender_is_busy() {
    const FRAMES: u32 = 1000;
    run(PROVIDERS, 2, |setup| {
        // Only the count decides, however slowly the test runs.
        let mut rank = setup.open_with(LONG_TIMEOUT, |attributes| attributes.batches.gap = Duration::MAX);
        let bytes = |index: u32| vec![index as u8; index as usize % 40];
        if rank.number() == 0 {
            rank.send(1, [0; 7], &[]);
            rank.flush();
            (0..FRAMES).for_each(|index| assert!(rank.try_send(1, [index; 7], &bytes(index))));
            rank.setup.wait_for("received");
            let messages =
                rank.fabric.with(|worker| Some(worker.peers.get(Peer(1))?.stream.envelope(0, [0; 7]).number));
            assert!(messages.unwrap() < FRAMES as u16 / 4, "{messages:?}");
        } else {
            rank.receive(0);
            (0..FRAMES).for_each(|index| assert_eq!(rank.receive(0), ([index; 7], bytes(index))));
            rank.setup.publish("received", &[]);
        }
        rank.finish();
    });
}

#[test]
fn bytes_are_read_into_memory_that_cannot_be_registered() {
    run(&["tcp"], 2, |setup| {
        let rank = setup.open_with(LONG_TIMEOUT, |attributes| {
            (attributes.registers_local, attributes.refuses_buffers) = (true, true)
        });
        exchange(rank, 100);
    });
}

#[test]
fn a_get_that_ends_on_a_failed_peer_has_its_bytes() {
    run(&["tcp"], 2, |setup| {
        let (bytes, mut room) = ([7_u8; 100], [0_u8; 100]);
        let mut rank = setup.open_with(LONG_TIMEOUT, |attributes| {
            (attributes.registers_local, attributes.refuses_buffers) = (true, true)
        });
        if rank.number() == 1 {
            // SAFETY: the bytes outlive the fabric.
            let key = unsafe { rank.fabric.register(Peer(0), bytes.as_ptr(), bytes.len()) }.unwrap();
            let [a, b, c, d]: [u32; 4] = zerocopy::transmute!(key.0);
            rank.send(0, [a, b, c, d, 0, 0, 0], &[]);
            rank.setup.wait_for("done");
            return;
        }
        let ([a, b, c, d, ..], _) = rank.receive(1);
        // Once the connection stands, the provider takes a read at once.
        rank.send(1, [0; 7], &[]);
        rank.flush();
        rank.fabric.with(|worker| {
            // SAFETY: the room outlives the fabric.
            unsafe { worker.get(Peer(1), get_request([a, b, c, d], &mut room, 9)) };
            worker.fail_peers(&std::io::Error::other("a send has failed"));
        });
        assert_eq!(rank.until(|rank| rank.fabric.take_completed()), 9);
        assert_eq!(room, bytes);
        rank.setup.publish("done", &[]);
    });
}

#[test]
fn the_demands_of_hardware_are_kept() {
    run(&["tcp"], 2, |setup| {
        let rank = setup.open_with(LONG_TIMEOUT, |attributes| {
            (attributes.inject, attributes.longest) = (0, ENVELOPE + SHORT + 100);
            (attributes.transmits, attributes.receives) = (3, 2);
            (attributes.registers_local, attributes.key_mask) = (true, 0x3ff);
        });
        exchange(rank, 300);
    });
}

#[test]
fn a_busy_receiver_takes_a_backlog_and_no_more() {
    run(PROVIDERS, 2, |setup| {
        let mut rank = setup.open(LONG_TIMEOUT);
        let (backlog, frame) =
            ((BACKLOG / SHORT) as u32, |index: u32| ([index; 7], vec![index as u8; SHORT]));
        let count = backlog + 2 * u32::from(WINDOW);
        if rank.number() == 0 {
            rank.setup.wait_for("stuck");
            (0..count).for_each(|index| assert_eq!(rank.receive(1), frame(index)));
        } else {
            let mut sent = 0;
            let has_credit =
                |rank: &mut Rank| rank.fabric.with(|it| it.peers.get(Peer(0)).unwrap().stream.has_credit());
            // After a flush, the receiver has given back all the credit that it will.
            while sent == 0 || has_credit(&mut rank) || {
                rank.flush();
                has_credit(&mut rank)
            } {
                rank.send(0, frame(sent).0, &frame(sent).1);
                sent += 1;
                assert!(sent < count);
            }
            assert!(sent >= backlog && !rank.try_send(0, [0; 7], &[0; SHORT]));
            rank.setup.publish("stuck", &[]);
            (sent..count).for_each(|index| rank.send(0, frame(index).0, &frame(index).1));
        }
        rank.finish();
    });
}

#[test]
fn another_job_is_heard_once_it_is_introduced() {
    run(PROVIDERS, 2, |mut setup| {
        let me = setup.member.id.rank;
        let (id, secret) = (|rank: u32| JobId(rank.into()), |rank: u32| Secret([rank.into(), 8]));
        (setup.member.id.job, setup.member.secret) = (id(me), secret(me));
        let mut rank = setup.open(LONG_TIMEOUT);
        let mut contact = Contact { secret: secret(1 - me), ..rank.setup.contact(1 - me) };
        contact.id.job = id(1 - me);
        assert!(!rank.fabric.knows(Peer(9)) && !rank.fabric.send(Peer(9), [0; 7], &[].as_slice()));
        rank.fabric.introduce(Peer(9), &contact).unwrap();
        rank.setup.publish(&format!("{me} is ready"), &[]);
        rank.setup.wait_for(&format!("{} is ready", 1 - me));
        // SAFETY: the bytes are static.
        assert!(unsafe { rank.fabric.register(Peer(9), b"long".as_ptr(), 4) }.is_none());
        rank.send(9, [me; 7], b"hello");
        assert_eq!(rank.receive(9), ([1 - me; 7], b"hello".to_vec()));
        if me == 0 {
            assert_eq!(rank.next_loss(), [(Peer(9), Loss::Left)]);
            rank.fabric.forget(Peer(9));
        }
        rank.finish();
    });
}

/// Sends random bytes of many lengths from a bare endpoint.
fn send_garbage(address: &[u8]) {
    let provider = Provider::choose(LOOPBACK).unwrap();
    let (mut endpoint, _) = Endpoint::open(provider, 8).unwrap();
    let (target, mut random) =
        (endpoint.insert(crate::address::split(address).0).unwrap(), Rng::with_seed(6));
    let (mut bytes, mut context) = (vec![0; 16 << 10], [0usize; 8]);
    let mut room = [const { std::mem::MaybeUninit::uninit() }; BATCH];
    for len in (0..200).chain([5000, 16 << 10]) {
        random.fill(&mut bytes[..len]);
        let (descriptor, context) = (std::ptr::null_mut(), context.as_mut_ptr().cast());
        let (local, mut is_posted) = (Local { bytes: bytes.as_mut_ptr(), descriptor, context }, false);
        let is_done = (0..200_000).any(|_| {
            // SAFETY: the bytes and the context are left alone until the completion.
            is_posted = is_posted || unsafe { endpoint.send(target, local, len) }.unwrap();
            std::thread::sleep(Duration::from_micros(50));
            !matches!(endpoint.completions(&mut room).unwrap(), Completions::Done([]))
        });
        assert!(is_done, "{len} bytes were not sent");
    }
    std::mem::forget(endpoint);
}

#[test]
fn strangers_are_not_heard() {
    run(&["tcp", "udp;ofi_rxd"], 3, |mut setup| match setup.member.id.rank {
        0 => {
            let mut rank = setup.open(LONG_TIMEOUT);
            assert_eq!(rank.receive(1), ([1; 7], b"member".to_vec()));
            assert!(rank.fabric.poll(&mut 0).is_none() && !rank.fabric.knows(Peer(2)));
            rank.setup.publish("done", &[]);
            rank.finish();
        }
        1 => {
            let mut rank = setup.open(LONG_TIMEOUT);
            rank.setup.wait_for("tried");
            rank.send(0, [1; 7], b"member");
            rank.finish();
        }
        _ => {
            // It claims to be rank 1, but has the wrong secret.
            let contact = Contact { secret: Secret([1, 3]), ..setup.contact(0) };
            setup.member.id.rank = 1;
            let mut fabric = crate::open(setup.member, LOOPBACK, LONG_TIMEOUT, false).unwrap();
            fabric.introduce(Peer(0), &contact).unwrap();
            let mut rank = Rank { fabric, setup };
            rank.send(0, [2; 7], b"impostor");
            send_garbage(&contact.address);
            rank.setup.publish("tried", &[]);
            rank.setup.wait_for("done");
        }
    });
}

#[test]
fn a_wrong_interface_or_address_is_explained() {
    run(&["tcp"], 1, |setup| {
        let error = crate::open(
            setup.member,
            Place { ip: Some([127, 0, 0, 9].into()), homes: &[] },
            LONG_TIMEOUT,
            false,
        )
        .err()
        .unwrap()
        .to_string();
        assert!(error.contains("at 127.0.0.9 among FI_PROVIDER=tcp"), "{error}");
        let mut rank = setup.open(LONG_TIMEOUT);
        let contact = rank.setup.contact(0);
        for (address, words) in [
            (b"efa\0abc".to_vec(), "provider efa, and this process tcp"),
            (Vec::new(), "the same FI_PROVIDER"),
            ([&contact.address[..], &[0; 600]].concat(), "bytes"),
        ] {
            let error =
                rank.fabric.introduce(Peer(1), &Contact { address, ..contact }).unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
    });
}

#[test]
fn rxd_is_not_chosen_unless_it_is_named() {
    run(&["^tcp,net,shm,sockets"], 1, |setup| {
        let error = crate::open(setup.member, LOOPBACK, LONG_TIMEOUT, false).err().unwrap().to_string();
        assert!(error.contains("ofi_rxd must be named"), "{error}");
    });
}

#[test]
fn libfabric_is_told_of_a_large_job() {
    run(&["tcp"], 1, |_| {
        crate::open(member(0, 3000), LOOPBACK, LONG_TIMEOUT, false).unwrap();
        assert_eq!(std::env::var("FI_UNIVERSE_SIZE").unwrap(), "3000");
    });
}
