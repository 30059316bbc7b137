//! What becomes of transfers when a process ends.

use std::cell::RefCell;

use tutti_datatype::Buffer;
use tutti_engine::{COPIED_UNDER_LOCK, Context, Engine, EngineOwner, Envelope, Mode, Pattern};
use tutti_error::Class;
use tutti_transport::{Limits, Peer};

use crate::memory::{BLANK, Memory};
use crate::network::{Network, Port, engines};

const LIMITS: Limits = Limits { eager: 256, fragment: 64, long_fragment: 64 };

fn envelope(source: u32, tag: u32) -> Envelope {
    Envelope { context: Context(1), source, tag }
}

fn pattern(tag: u32) -> Pattern {
    Pattern::new(Context(1), Some(0), Some(tag))
}

struct Alone(RefCell<Engine<Port>>);

impl EngineOwner for Alone {
    type Transport = Port;

    fn with_engine<R>(&self, work: impl FnOnce(&mut Engine<Port>) -> R) -> R {
        work(&mut self.0.borrow_mut())
    }

    fn unlocked<R>(&self, work: impl FnOnce() -> R + Send) -> R {
        work()
    }

    fn pass_lock(&self) -> bool {
        false
    }

    fn serve(&self) -> bool {
        false
    }
}

impl Alone {
    fn wait_until(&self, ready: impl Fn(&mut Engine<Port>) -> bool) {
        let mut rounds = 0..100;
        let ready = || {
            rounds.next().expect("the wait hangs");
            self.with_engine(&ready).then_some(())
        };
        tutti_engine::wait(self, ready, |_| false);
    }
}

#[test]
fn a_flushed_process_owes_no_answer() {
    let network = Network::new(2, 0);
    network.borrow_mut().slots = 1;
    let [sender, receiver] = &mut engines(&network, LIMITS, 0, usize::MAX)[..] else { unreachable!() };
    let send = sender.send(Peer(1), envelope(0, 0), &Buffer::EMPTY, Mode::Synchronous).op.unwrap();
    // This fills the way back, so that the answer has to wait.
    receiver.send(Peer(0), envelope(1, 0), &Buffer::EMPTY, Mode::Standard);
    let receive = receiver.receive(Some(Peer(0)), pattern(0), Buffer::EMPTY.into());
    while !(receiver.is_done(receive) && receiver.is_flushed()) {
        assert!(sender.progress() | receiver.progress());
    }
    sender.progress();
    sender.progress();
    assert!(sender.is_done(send));
}

#[test]
fn a_lost_peer_fails_only_what_it_left_undone() {
    let network = Network::new(2, 0);
    let mut engines = engines(&network, LIMITS, 0, usize::MAX);
    let survivor = Alone(engines.pop().unwrap().into());
    let (mut short, mut long) = (Memory::new(&[7; 9], 1, false), Memory::new(&[8; 999], 1, false));
    engines[0].send(Peer(1), envelope(0, 0), &short.buffer(), Mode::Synchronous);
    engines[0].send(Peer(1), envelope(0, 1), &long.buffer(), Mode::Standard);
    network.borrow_mut().ended.push(Peer(0));
    network.borrow_mut().slots = 0;

    for (tag, failure) in [(1, Some(Class::ProcAborted)), (2, Some(Class::ProcAborted)), (0, None)] {
        let mut room = Memory::new(&[BLANK; 999], 1, false);
        let receive = survivor.0.borrow_mut().receive(Some(Peer(0)), pattern(tag), room.buffer().into());
        survivor.wait_until(|engine| engine.is_done(receive));
        let outcome = survivor.0.borrow_mut().finish(receive).unwrap();
        assert_eq!(outcome.error.map(|error| error.class()), failure);
        assert_eq!(room.take().starts_with(&[7; 9]), failure.is_none());
    }
    // The answer to the synchronous send can never leave, and must not keep this process from ending.
    survivor.wait_until(|engine| engine.is_flushed());
}

#[test]
fn a_message_that_is_being_copied_outlasts_its_sender() {
    let (network, data) = (Network::new(2, 0), [7; 2 * COPIED_UNDER_LOCK]);
    let limits = Limits { eager: data.len(), ..LIMITS };
    let [sender, receiver] = &mut engines(&network, limits, 0, usize::MAX)[..] else { unreachable!() };
    let (mut message, mut room) = (Memory::new(&data, 1, false), Memory::new(&data.map(|_| BLANK), 1, false));
    sender.send(Peer(1), envelope(0, 0), &message.buffer(), Mode::Standard);
    while receiver.probe(pattern(0)).is_none() {
        sender.progress();
        receiver.progress();
    }
    receiver.detach_copies(true);
    let receive = receiver.receive(Some(Peer(0)), pattern(0), room.buffer().into());
    let mut copy = receiver.take_detached_copy().unwrap();

    network.borrow_mut().ended.push(Peer(0));
    receiver.notice_ends();
    assert!(receiver.has_died(Peer(0)) && !receiver.is_done(receive));
    copy.perform();
    receiver.finish_detached_copy(copy);
    let outcome = receiver.finish(receive).unwrap();
    assert_eq!((outcome.error.map(|error| error.class()), outcome.len), (None, data.len()));
    assert_eq!(room.take(), data);
}
