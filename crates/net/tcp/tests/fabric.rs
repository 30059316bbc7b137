//! Real endpoints on loopback, and strangers who connect to them.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::{Duration, Instant};
use std::{slice, thread};

use fastrand::Rng;
use tutti_tcp::Tcp;
use tutti_transport::fabric::{Contact, Fabric, Loss, Member};
use tutti_transport::{Frames, GetRequest, JobId, Payload, Peer, ProcessId, RemoteMemory, Secret};

const SECRET: Secret = Secret([1, 2]);

fn id(rank: u32) -> ProcessId {
    ProcessId { job: JobId(7), rank }
}

fn contact(rank: u32, address: &[u8]) -> Contact {
    Contact { id: id(rank), secret: SECRET, address: address.into() }
}

fn open(rank: u32, interface: &str, timeout: u64) -> Tcp {
    let member = Member { id: id(rank), ranks: 64, secret: SECRET };
    Tcp::open(member, Some(interface), Duration::from_secs(timeout)).unwrap()
}

/// Ends that all know each other.
fn job<const N: usize>(interface: &str) -> [Tcp; N] {
    let mut ends: [Tcp; N] = std::array::from_fn(|rank| open(rank as u32, interface, 30));
    for rank in 0..N as u32 {
        let contact = contact(rank, ends[rank as usize].address());
        ends.iter_mut().for_each(|end| end.introduce(Peer(rank), &contact).unwrap());
    }
    ends
}

fn until<R>(mut attempt: impl FnMut() -> Option<R>) -> R {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(Instant::now() < deadline, "it never happened");
        thread::sleep(Duration::from_micros(50));
    }
}

fn send(end: &mut Tcp, to: u32, number: u32, bytes: &[u8]) {
    until(|| {
        end.poll(&mut 0);
        end.send(Peer(to), [number; 7], &bytes).then_some(())
    });
}

fn flush(end: &mut Tcp) {
    until(|| {
        end.poll(&mut 0);
        end.is_flushed().then_some(())
    });
}

fn receive(end: &mut Tcp, from: u32) -> (u32, Vec<u8>) {
    let frame = until(|| {
        if end.peek_header(Peer(from)).is_some() {
            // SAFETY: no room is lent.
            unsafe { end.receive_in_place(Peer(from), None) };
        }
        end.peek(Peer(from))
    });
    // SAFETY: the frame has not been consumed.
    let bytes = unsafe { slice::from_raw_parts(frame.payload, frame.len) }.to_vec();
    end.consume(Peer(from));
    (frame.header[0], bytes)
}

fn loss(end: &mut Tcp) -> (Peer, Loss) {
    until(|| {
        end.poll(&mut 0);
        end.take_lost().pop()
    })
}

fn port(end: &Tcp) -> u16 {
    str::from_utf8(end.address()).unwrap().split('/').nth(1).unwrap().parse().unwrap()
}

#[test]
fn ends_that_all_connect_at_once_keep_one_connection_for_each_pair() {
    let interfaces = ["lo", "127.0.0.0/8", "::1"];
    let has = |interface: &&str| *interface != "::1" || TcpListener::bind("[::1]:0").is_ok();
    for interface in interfaces.into_iter().filter(has).cycle().take(12) {
        let mut ends = job::<5>(interface);
        let pairs =
            || (0..5).flat_map(|from| (0..5).map(move |to| (from, to))).filter(|(from, to)| from != to);
        for (from, to) in pairs() {
            assert!(ends[from as usize].send(Peer(to), [1 + from; 7], &&b"hello"[..]));
        }
        for (from, to) in pairs() {
            assert_eq!(receive(&mut ends[to as usize], from), (1 + from, b"hello".to_vec()));
        }
        assert!(ends.iter_mut().all(|end| end.take_lost().is_empty()));
    }
}

#[test]
fn what_was_taken_arrives_though_the_sender_never_calls_again() {
    let [mut sender, mut receiver] = job("lo");
    assert!(sender.send(Peer(1), [0; 7], &&[][..]));
    let (small, large) = (vec![3; 8], vec![4; 60_000]);
    let bytes = |number: u32| if number < 100 { &small[..] } else { &large[..] };
    let taken = (1..10_000).take_while(|&number| sender.send(Peer(1), [number; 7], &bytes(number))).count();
    assert!((100..9_000).contains(&taken), "it took {taken} frames that nobody read");
    assert_eq!(receive(&mut receiver, 0).0, 0);
    for number in 1..=taken as u32 {
        assert!(receive(&mut receiver, 0) == (number, bytes(number).to_vec()));
    }
}

#[test]
fn only_what_was_registered_for_a_peer_can_be_read_by_it() {
    let mut bytes = vec![0; 9 << 20];
    Rng::with_seed(1).fill(&mut bytes);
    for (reader, len, is_allowed) in [(1, bytes.len(), true), (1, bytes.len() + 1, false), (2, 1, false)] {
        let (mut room, mut ends) = (vec![0; len], job::<3>("lo"));
        send(&mut ends[0], reader, 0, &[]);
        receive(&mut ends[reader as usize], 0);
        // SAFETY: both buffers outlive the ends.
        unsafe {
            let key = ends[0].register(Peer(1), bytes.as_ptr(), bytes.len()).unwrap();
            ends[reader as usize]
                .get(Peer(0), GetRequest { key, into: room.as_mut_ptr(), len, token: 5, wants_help: false });
        }
        let outcome = until(|| {
            ends.iter_mut().for_each(|end| _ = end.poll(&mut 0));
            ends[reader as usize].take_completed().map(Ok).or_else(|| ends[0].take_lost().pop().map(Err))
        });
        let refusal = (Peer(reader), Loss::Unreachable("it has asked for what was not registered".into()));
        assert_eq!(outcome, if is_allowed { Ok(5) } else { Err(refusal) });
        assert!(if is_allowed { room == bytes } else { room.iter().all(|&byte| byte == 0) });
    }
}

#[test]
fn a_clean_end_is_told_from_a_death_and_the_last_frame_survives_both() {
    for (finishes, expected) in [(true, Loss::Left), (false, Loss::Died)] {
        let [mut stays, mut goes] = job("lo");
        send(&mut goes, 0, 9, b"last");
        send(&mut stays, 1, 0, b"never read");
        goes.set_finished(finishes);
        flush(&mut goes);
        drop(goes);
        assert_eq!(receive(&mut stays, 1), (9, b"last".to_vec()));
        assert_eq!(loss(&mut stays), (Peer(1), expected));
    }
}

#[test]
fn an_end_that_had_finished_before_it_was_connected_to_ends_cleanly() {
    let [mut stays, mut goes] = job("lo");
    goes.set_finished(true);
    send(&mut stays, 1, 0, b"too late");
    flush(&mut stays);
    drop(goes);
    assert_eq!(loss(&mut stays), (Peer(1), Loss::Left));
}

#[test]
fn a_write_that_fails_on_a_live_connection_ends_it_for_both() {
    struct Unreadable;
    impl Payload for Unreadable {
        fn size(&self) -> usize {
            8192
        }

        fn address(&self) -> Option<*const u8> {
            Some(std::ptr::dangling())
        }

        unsafe fn write(&self, _: *mut u8) {
            unreachable!("it is written from where it lies")
        }
    }
    let [mut sender, mut receiver] = job("lo");
    send(&mut sender, 1, 0, &[]);
    flush(&mut sender);
    assert!(sender.send(Peer(1), [0; 7], &Unreadable));
    assert!(matches!(loss(&mut sender).1, Loss::Unreachable(cause) if cause.contains("Bad address")));
    receive(&mut receiver, 0);
    assert_eq!(loss(&mut receiver), (Peer(0), Loss::Died));
}

#[test]
fn strangers_get_no_byte_and_hold_nobody_up() {
    let [mut end, mut member] = job("lo");
    let connect = || TcpStream::connect(("127.0.0.1", port(&end))).unwrap();
    let silent: Vec<TcpStream> = (0..200).map(|_| connect()).collect();
    let mut rng = Rng::with_seed(2);
    for len in [1, 39, 40, 41, 100_000] {
        let (mut stranger, mut bytes) = (connect(), vec![0xFF; len]);
        rng.fill(&mut bytes[..len / 2]);
        let _ = stranger.write_all(&bytes);
        let _ = stranger.shutdown(std::net::Shutdown::Write);
        assert_eq!(stranger.read(&mut [0]).unwrap_or(0), 0);
    }
    assert_eq!((&silent[0]).read(&mut [0]).unwrap_or(0), 0, "the oldest has been dropped");
    send(&mut member, 0, 1, b"in");
    assert_eq!(receive(&mut end, 1), (1, b"in".to_vec()));
    assert!(end.take_lost().is_empty());
}

#[test]
fn a_connect_that_fails_says_what_happened_at_each_address() {
    let (member, mute) = (open(1, "lo", 30), TcpListener::bind("127.0.0.1:0").unwrap());
    // A host ignores connections to a listener whose queue is full.
    rustix::net::listen(&mute, 0).unwrap();
    let _queued = TcpStream::connect(mute.local_addr().unwrap()).unwrap();
    let (open_port, mute_port) = (port(&member), mute.local_addr().unwrap().port());
    for (port, ips, secret, cause) in [
        (open_port, "127.0.0.1", Secret([1, 3]), "it hangs up"),
        (open_port, "127.0.0.2", SECRET, "127.0.0.2:PORT: Connection refused"),
        (mute_port, "127.0.0.1", SECRET, "no answer in 1s"),
        (open_port, "", SECRET, "no network address"),
    ] {
        let mut end = open(0, "lo", 1);
        end.introduce(Peer(1), &Contact { secret, ..contact(1, format!("0/{port}/{ips}").as_bytes()) })
            .unwrap();
        assert!(end.send(Peer(1), [0; 7], &&[][..]));
        let (Peer(1), Loss::Absent(text)) = loss(&mut end) else { panic!("it is not absent") };
        assert!(text.contains(&cause.replace("PORT", &port.to_string())), "{text}");
    }
}

#[test]
fn an_address_that_refuses_or_keeps_silent_is_passed_over() {
    let (mut client, mut listener) = (open(0, "lo", 30), open(1, "127.0.0.1", 30));
    let port = port(&listener);
    let _mute = TcpListener::bind(("127.0.0.3", port)).unwrap();
    client
        .introduce(Peer(1), &contact(1, format!("0/{port}/127.0.0.2,127.0.0.3,127.0.0.1").as_bytes()))
        .unwrap();
    send(&mut client, 1, 4, b"found");
    assert_eq!(receive(&mut listener, 0), (4, b"found".to_vec()));
}

#[test]
fn the_death_of_another_jobs_process_is_noticed_with_no_message() {
    let (mut stays, goes) = (open(0, "lo", 30), open(0, "lo", 30));
    let other = Contact { id: ProcessId { job: JobId(8), rank: 0 }, ..contact(0, goes.address()) };
    stays.introduce(Peer(64), &other).unwrap();
    drop(goes);
    assert_eq!(loss(&mut stays).0, Peer(64));
}

#[test]
fn an_unknown_interface_is_refused_with_those_that_there_are() {
    let member = Member { id: id(0), ranks: 1, secret: SECRET };
    let text = Tcp::open(member, Some("nowhere0"), Duration::from_secs(1)).err().unwrap().to_string();
    assert!(text.contains("\"nowhere0\"") && text.contains("lo (127.0.0.1)"), "{text}");
}
