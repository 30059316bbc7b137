//! One message at a time, so that each way of moving it has its turn.

use fastrand::Rng;
use tutti_engine::{Context, Engine, Envelope, Mode, OpId, Pattern};
use tutti_transport::{Limits, Peer};

use crate::memory::{BLANK, Memory, noise};
use crate::network::{Network, Port, engines};

const LIMITS: Limits = Limits { eager: 512, fragment: 64, long_fragment: 128 };
const ENVELOPE: Envelope = Envelope { context: Context(1), source: 0, tag: 0 };

/// Runs both engines until an operation of one of them is complete.
fn complete(engines: &mut [Engine<Port>], rank: usize, op: Option<OpId>) {
    let Some(op) = op else { return };
    let outcome = (0..1000).find_map(|_| {
        engines.iter_mut().for_each(|engine| _ = engine.progress());
        engines[rank].finish(op)
    });
    assert!(outcome.expect("it hangs").error.is_none());
}

#[test]
fn every_way_delivers_and_a_short_send_never_needs_its_receive() {
    let (mut invited, mut writes) = (0, 0);
    for seed in 0..12 {
        let (mut rng, network) = (Rng::with_seed(seed), Network::new(2, seed));
        let copies_work = seed % 2 == 0;
        network.borrow_mut().copies = if copies_work { 100 } else { 60 };
        network.borrow_mut().slots = [1, 3, 50][seed as usize % 3];
        let mut engines = engines(&network, LIMITS, 1, usize::MAX);
        for _ in 0..1000 {
            let len = rng.usize(129..700);
            let data = noise(&mut rng, len);
            let mut from = Memory::new(&data, 1, false);
            let mut into = Memory::new(&vec![BLANK; len], 1, rng.u32(..10) == 0);
            let mode = if rng.u32(..8) == 0 { Mode::Synchronous } else { Mode::Standard };
            let offers = engines[0].sample().counts.offered_messages;
            let mut send = engines[0].send(Peer(1), ENVELOPE, &from.buffer(), mode).op;
            if copies_work && len <= LIMITS.eager && mode == Mode::Standard && rng.u32(..4) == 0 {
                complete(&mut engines, 0, send.take());
                from.take();
            }
            let receive =
                engines[1].receive(Some(Peer(0)), Pattern::new(Context(1), None, None), into.buffer().into());
            complete(&mut engines, 1, Some(receive));
            assert_eq!(into.take(), data, "with seed {seed}");
            complete(&mut engines, 0, send);
            assert!(into.is_blank());
            invited += u32::from(len <= LIMITS.eager && engines[0].sample().counts.offered_messages > offers);
        }
        writes += network.borrow().writes;
    }
    assert!(invited > 10 && writes > 10, "only {invited} messages were invited, and {writes} halved");
}

#[test]
fn a_short_message_into_gaps_never_needs_its_sender_again() {
    let mut invited = 0;
    for seed in 0..8 {
        let (mut rng, network) = (Rng::with_seed(seed), Network::new(2, seed));
        network.borrow_mut().copies = 100;
        let mut engines = engines(&network, LIMITS, 1, usize::MAX);
        // Each plain receive may invite the next message.
        for has_gaps in [false, true].repeat(20) {
            let data = noise(&mut rng, 400);
            let mut from = Memory::new(&data, 1, false);
            let mut into = Memory::new(&[BLANK; 400], 1, has_gaps);
            let offers = engines[0].sample().counts.offered_messages;
            let send = engines[0].send(Peer(1), ENVELOPE, &from.buffer(), Mode::Standard).op;
            let receive =
                engines[1].receive(Some(Peer(0)), Pattern::new(Context(1), None, None), into.buffer().into());
            if has_gaps {
                engines[1].progress();
                assert!(engines[1].is_done(receive), "with seed {seed}");
                invited += engines[0].sample().counts.offered_messages - offers;
            }
            complete(&mut engines, 1, Some(receive));
            complete(&mut engines, 0, send);
            assert_eq!(into.take(), data, "with seed {seed}");
        }
    }
    assert!(invited > 0);
}

#[test]
fn many_long_messages_at_once_try_both_ways() {
    for seed in 0..6 {
        let (mut rng, network) = (Rng::with_seed(seed), Network::new(2, seed));
        network.borrow_mut().copies = if seed % 2 == 0 { 100 } else { 80 };
        let mut engines = engines(&network, LIMITS, 1, usize::MAX);
        for _ in 0..20 {
            let pattern = Pattern::new(Context(1), None, None);
            let start = |_| {
                let data = noise(&mut rng, 900);
                let (mut from, mut into) =
                    (Memory::new(&data, 1, false), Memory::new(&[BLANK; 900], 1, false));
                let receive = engines[1].receive(Some(Peer(0)), pattern, into.buffer().into());
                let send = engines[0].send(Peer(1), ENVELOPE, &from.buffer(), Mode::Standard).op;
                (data, from, into, send, receive)
            };
            for (data, _from, mut into, send, receive) in Vec::from_iter((0..12).map(start)) {
                complete(&mut engines, 1, Some(receive));
                complete(&mut engines, 0, send);
                assert_eq!(into.take(), data, "with seed {seed}");
            }
        }
        let halved = network.borrow().writes;
        assert!(halved > 0 && halved < 240, "{halved} were halved with seed {seed}");
    }
}
