//! Which side a message needs. Only one engine of the two is ever run at a time.

use fastrand::Rng;
use tutti_engine::{Context, Engine, Envelope, Mode, OpId, Pattern};
use tutti_transport::{Limits, Peer};

use crate::memory::{BLANK, Memory, noise};
use crate::network::{Network, Port, engines};

const LIMITS: Limits = Limits { eager: 512, fragment: 64, long_fragment: 128 };
const ENVELOPE: Envelope = Envelope { context: Context(1), source: 0, tag: 0 };

fn complete_alone(engine: &mut Engine<Port>, op: OpId) {
    let outcome = (0..1000).find_map(|_| (engine.progress(), engine.finish(op)).1);
    assert!(outcome.expect("it needs the other side").error.is_none());
}

/// Sends many messages before the first receive. `follow_up` has each send, and the sender's engine.
fn pass(lens: std::ops::Range<usize>, has_gaps: bool, follow_up: impl Fn(&mut Engine<Port>, OpId)) {
    for seed in 0..12 {
        let (mut rng, network) = (Rng::with_seed(seed), Network::new(2, seed));
        network.borrow_mut().copies = 100;
        network.borrow_mut().growth = 30;
        network.borrow_mut().slots = [1, 3, 50][seed as usize % 3];
        let [sender, receiver] = &mut engines(&network, LIMITS, seed as u32 % 2, usize::MAX)[..] else {
            unreachable!()
        };
        let send = |_| {
            let len = rng.usize(lens.clone());
            let data = noise(&mut rng, len);
            let mut from = Memory::new(&data, 1, has_gaps && rng.bool());
            if let Some(op) = sender.send(Peer(1), ENVELOPE, &from.buffer(), Mode::Standard).op {
                follow_up(sender, op);
            }
            (data, from)
        };
        for (data, _from) in Vec::from_iter((0..100).map(send)) {
            let mut into = Memory::new(&vec![BLANK; data.len()], 1, has_gaps && rng.bool());
            let receive =
                receiver.receive(Some(Peer(0)), Pattern::new(Context(1), None, None), into.buffer().into());
            complete_alone(receiver, receive);
            assert_eq!(into.take(), data, "with seed {seed}");
        }
    }
}

#[test]
fn a_short_message_needs_neither_side_to_wait_for_the_other() {
    pass(0..LIMITS.eager + 1, true, complete_alone);
}

#[test]
fn a_long_message_without_gaps_needs_no_further_call_of_its_sender() {
    pass(LIMITS.eager + 1..2000, false, |_, _| ());
}

#[test]
fn a_sender_may_leave_a_stream_and_come_back_at_any_time() {
    for seed in 0..20 {
        let (mut rng, network) = (Rng::with_seed(seed), Network::new(2, seed));
        network.borrow_mut().copies = [100, 70][seed as usize % 2];
        let mut engines = engines(&network, Limits { long_fragment: 4096, ..LIMITS }, 1, usize::MAX);
        let start = |_| {
            let len = rng.usize(1000..700_000);
            let data = noise(&mut rng, len);
            let (mut from, mut into) =
                (Memory::new(&data, 1, false), Memory::new(&vec![BLANK; len], 1, false));
            let send = engines[0].send(Peer(1), ENVELOPE, &from.buffer(), Mode::Standard).op;
            let receive =
                engines[1].receive(Some(Peer(0)), Pattern::new(Context(1), None, None), into.buffer().into());
            (data, [(from, send), (into, Some(receive))])
        };
        let mut messages = Vec::from_iter((0..4).map(start));
        for _ in 0..5000 {
            let rank = usize::from(rng.u32(..4) > 0);
            engines[rank].progress();
            for (data, sides) in &mut messages {
                let (memory, op) = &mut sides[rank];
                if op.take_if(|op| engines[rank].finish(*op).is_some()).is_some() {
                    assert!(memory.take() == *data, "with seed {seed}");
                }
            }
        }
        assert!(engines.iter().all(Engine::is_empty), "with seed {seed}");
        assert!(messages.iter().flat_map(|it| &it.1).all(|(memory, _)| memory.is_blank()));
    }
}
