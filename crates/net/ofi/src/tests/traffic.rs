//! Frames and reads between real endpoints.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use fastrand::Rng;
use tutti_transport::fabric::{Contact, Fabric, Loss};
use tutti_transport::trust::Secret;
use tutti_transport::{Exposure, Header, JobId, Peer, SHORT};

use super::job::{LOOPBACK, PATIENT, PROVIDERS, Rank, member, payload_of, run};
use crate::endpoint::{BATCH, Completions, Endpoint, Local};
use crate::provider::Provider;
use crate::stream::WINDOW;
use crate::wire::ENVELOPE;

/// What a frame of the random traffic is, in the first word of its header.
const DATA: u32 = 0;
const OFFER: u32 = 1;
const FETCHED: u32 = 2;

/// The model: whether a pair's message with this index is offered, and its bytes.
fn model(from: u32, to: u32, index: u32, fragment: usize, allows_reads: bool) -> (bool, Vec<u8>) {
    let mut random = Rng::with_seed(u64::from(from) << 48 | u64::from(to) << 32 | u64::from(index));
    let (is_offered, len) = match random.u32(..100) {
        0..4 if !allows_reads => (false, fragment),
        _ if allows_reads && (from, to, index) == (0, 1, 77) => (true, (2 << 20) + 1),
        0..4 => (true, random.usize(1..300_000)),
        4..10 => (false, fragment),
        10..30 => (false, random.usize(..fragment)),
        _ => (false, random.usize(..100)),
    };
    let mut bytes = vec![0; len];
    random.fill(&mut bytes);
    (is_offered, bytes)
}

/// Every rank sends so many messages to each other one, and checks all that it gets against the model.
fn exchange(mut rank: Rank, count: u32) {
    let (me, ranks, fragment) = (rank.number(), rank.place.member.ranks, rank.fabric.limits().fragment);
    assert!(fragment >= SHORT && fragment.is_multiple_of(64));
    let allows_reads = !rank.fabric.address().starts_with(b"udp;ofi_rxd");
    if !allows_reads {
        // SAFETY: the bytes are static.
        assert!(unsafe { rank.fabric.expose(Peer((me + 1) % ranks), b"long".as_ptr(), 4) }.is_none());
    }
    let mut outgoing: Vec<VecDeque<(Header, Vec<u8>)>> = vec![VecDeque::new(); ranks as usize];
    let (mut exposed, mut fetching, mut next) = (HashMap::new(), HashMap::new(), vec![0; ranks as usize]);
    for (to, index) in
        (0..ranks).filter(|&to| to != me).flat_map(|to| (0..count).map(move |index| (to, index)))
    {
        let (is_offered, bytes) = model(me, to, index, fragment, allows_reads);
        outgoing[to as usize].push_back(if is_offered {
            // SAFETY: the bytes are kept until they are concealed.
            let exposure = unsafe { rank.fabric.expose(Peer(to), bytes.as_ptr(), bytes.len()) }.unwrap();
            exposed.insert((to, index), (exposure, bytes));
            let [a, b, c, d]: [u32; 4] = zerocopy::transmute!(exposure.0);
            ([OFFER, index, a, b, c, d, 0], Vec::new())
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
                if kind == FETCHED {
                    rank.fabric.conceal(exposed.remove(&(from, index)).unwrap().0);
                } else {
                    let (is_offered, bytes) = model(from, me, index, fragment, allows_reads);
                    assert_eq!((index, kind == OFFER), (next[from as usize], is_offered));
                    next[from as usize] += 1;
                    if is_offered {
                        let (mut room, token) = (vec![0; bytes.len()], from << 24 | index);
                        let exposure = Exposure(zerocopy::transmute!([a, b, c, d]));
                        // SAFETY: the room is kept until the token comes.
                        unsafe { rank.fabric.fetch(peer, exposure, room.as_mut_ptr(), room.len(), token) };
                        fetching.insert(token, (room, bytes));
                    } else {
                        assert!(payload_of(frame) == bytes && last == !index);
                    }
                }
                rank.fabric.consume(peer);
            }
        }
        while let Some(token) = rank.fabric.take_fetched() {
            let (room, bytes) = fetching.remove(&token).unwrap();
            assert!(room == bytes);
            outgoing[token as usize >> 24]
                .push_back(([FETCHED, token & 0xff_ffff, 0, 0, 0, 0, 0], Vec::new()));
        }
        for (to, frames) in (0..).zip(&mut outgoing) {
            while frames.pop_front_if(|(header, bytes)| rank.try_send(to, *header, bytes)).is_some() {}
        }
        let has_all = next.iter().sum::<u32>() == count * (ranks - 1) && fetching.is_empty();
        (has_all && exposed.is_empty() && outgoing.iter().all(VecDeque::is_empty)).then_some(())
    });
    rank.finish();
}

#[test]
fn random_traffic_arrives_as_it_was_sent() {
    run(PROVIDERS, 3, |place| exchange(place.open(PATIENT), 300));
}

#[test]
fn bytes_are_fetched_into_memory_that_cannot_be_registered() {
    run(&["tcp"], 2, |place| {
        let rank =
            place.open_with(PATIENT, |rules| (rules.registers_local, rules.refuses_reads) = (true, true));
        exchange(rank, 100);
    });
}

#[test]
fn a_fetch_that_ends_on_a_broken_link_has_its_bytes() {
    run(&["tcp"], 2, |place| {
        let (bytes, mut room) = ([7_u8; 100], [0_u8; 100]);
        let mut rank =
            place.open_with(PATIENT, |rules| (rules.registers_local, rules.refuses_reads) = (true, true));
        if rank.number() == 1 {
            // SAFETY: the bytes outlive the fabric.
            let exposure = unsafe { rank.fabric.expose(Peer(0), bytes.as_ptr(), bytes.len()) }.unwrap();
            let [a, b, c, d]: [u32; 4] = zerocopy::transmute!(exposure.0);
            rank.send(0, [a, b, c, d, 0, 0, 0], &[]);
            rank.place.wait_for("done");
            return;
        }
        let ([a, b, c, d, ..], _) = rank.receive(1);
        let exposure = Exposure(zerocopy::transmute!([a, b, c, d]));
        // Once the connection stands, the provider takes a read at once.
        rank.send(1, [0; 7], &[]);
        rank.flush();
        rank.fabric.with(|station| {
            // SAFETY: the room outlives the fabric.
            unsafe { station.fetch(Peer(1), exposure, room.as_mut_ptr(), room.len(), 9) };
            station.break_links(&std::io::Error::other("a send has failed"));
        });
        assert_eq!(rank.until(|rank| rank.fabric.take_fetched()), 9);
        assert_eq!(room, bytes);
        rank.place.publish("done", &[]);
    });
}

#[test]
fn the_rules_of_hardware_are_kept() {
    run(&["tcp"], 2, |place| {
        let rank = place.open_with(PATIENT, |rules| {
            (rules.inject, rules.longest) = (0, ENVELOPE + SHORT + 100);
            (rules.transmits, rules.receives) = (3, 2);
            (rules.registers_local, rules.key_mask) = (true, 0x3ff);
        });
        exchange(rank, 300);
    });
}

#[test]
fn a_busy_receiver_holds_its_senders_to_a_window() {
    run(PROVIDERS, 3, |place| {
        let mut rank = place.open(PATIENT);
        let window = u32::from(WINDOW);
        if rank.number() == 0 {
            for from in [2, 1] {
                rank.place.wait_for(&format!("{from} is stuck"));
            }
            for (from, index) in
                [2, 1].into_iter().flat_map(|from| (0..=window).map(move |index| (from, index)))
            {
                assert_eq!(rank.receive(from), ([index; 7], vec![index as u8; SHORT]));
            }
        } else {
            (0..window).for_each(|index| rank.send(0, [index; 7], &[index as u8; SHORT]));
            rank.flush();
            assert!(!rank.try_send(0, [0; 7], &[]));
            rank.place.publish(&format!("{} is stuck", rank.number()), &[]);
            rank.send(0, [window; 7], &[window as u8; SHORT]);
        }
        rank.finish();
    });
}

#[test]
fn another_job_is_heard_once_it_is_introduced() {
    run(PROVIDERS, 2, |mut place| {
        let me = place.member.id.rank;
        let (id, secret) = (|rank: u32| JobId(rank.into()), |rank: u32| Secret([rank.into(), 8]));
        (place.member.id.job, place.member.secret) = (id(me), secret(me));
        let mut rank = place.open(PATIENT);
        let mut contact = Contact { secret: secret(1 - me), ..rank.place.contact(1 - me) };
        contact.id.job = id(1 - me);
        assert!(!rank.fabric.knows(Peer(9)) && !rank.fabric.send(Peer(9), [0; 7], &[].as_slice()));
        rank.fabric.introduce(Peer(9), &contact).unwrap();
        rank.place.publish(&format!("{me} is ready"), &[]);
        rank.place.wait_for(&format!("{} is ready", 1 - me));
        // SAFETY: the bytes are static.
        assert!(unsafe { rank.fabric.expose(Peer(9), b"long".as_ptr(), 4) }.is_none());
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
fn babble(address: &[u8]) {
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
    run(&["tcp", "udp;ofi_rxd"], 3, |mut place| match place.member.id.rank {
        0 => {
            let mut rank = place.open(PATIENT);
            assert_eq!(rank.receive(1), ([1; 7], b"member".to_vec()));
            assert!(rank.fabric.poll(&mut 0).is_none() && !rank.fabric.knows(Peer(2)));
            rank.place.publish("done", &[]);
            rank.finish();
        }
        1 => {
            let mut rank = place.open(PATIENT);
            rank.place.wait_for("tried");
            rank.send(0, [1; 7], b"member");
            rank.finish();
        }
        _ => {
            // It claims to be rank 1, but has the wrong secret.
            let contact = Contact { secret: Secret([1, 3]), ..place.contact(0) };
            place.member.id.rank = 1;
            let mut fabric = crate::open(place.member, LOOPBACK, PATIENT).unwrap();
            fabric.introduce(Peer(0), &contact).unwrap();
            let mut rank = Rank { fabric, place };
            rank.send(0, [2; 7], b"impostor");
            babble(&contact.address);
            rank.place.publish("tried", &[]);
            rank.place.wait_for("done");
        }
    });
}

#[test]
fn a_wrong_interface_or_address_is_explained() {
    run(&["tcp"], 1, |place| {
        let error =
            crate::open(place.member, Some([127, 0, 0, 9].into()), PATIENT).err().unwrap().to_string();
        assert!(error.contains("at 127.0.0.9 among FI_PROVIDER=tcp"), "{error}");
        let mut rank = place.open(PATIENT);
        let contact = rank.place.contact(0);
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
    run(&["^tcp,net,shm,sockets"], 1, |place| {
        let error = crate::open(place.member, LOOPBACK, PATIENT).err().unwrap().to_string();
        assert!(error.contains("ofi_rxd must be named"), "{error}");
    });
}

#[test]
fn libfabric_is_told_of_a_large_job() {
    run(&["tcp"], 1, |_| {
        crate::open(member(0, 3000), LOOPBACK, PATIENT).unwrap();
        assert_eq!(std::env::var("FI_UNIVERSE_SIZE").unwrap(), "3000");
    });
}
