//! Frames, which carry only protocol here and take no time.

use std::io;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use tutti_sim_protocol::Request;
use tutti_transport::fabric::{Contact, Fabric, Loss};
use tutti_transport::simulated::SimulatedNetwork;
use tutti_transport::{Frame, Frames, Header, Limits, Payload, Peer, SHORT};

use crate::{Simulated, or_abort};

impl Fabric for Simulated {
    fn address(&self) -> &[u8] {
        &[]
    }

    fn limits(&self) -> Limits {
        Limits { eager: 0, fragment: SHORT, long_fragment: SHORT }
    }

    fn knows(&mut self, _peer: Peer) -> bool {
        true
    }

    fn introduce(&mut self, _peer: Peer, _contact: &Contact) -> io::Result<()> {
        Err(io::Error::other("a simulated job can meet no other"))
    }

    fn send(&mut self, Peer(to): Peer, header: Header, payload: &dyn Payload) -> bool {
        let payload = or_abort(self.memory.store().put(payload));
        self.ask(match self.are_frames_timed {
            true => Request::Control { to, header, payload },
            false => Request::Frame { to, header, payload },
        });
        true
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    fn set_finished(&mut self, finished: bool) {
        match (std::mem::replace(&mut self.has_left, finished), finished) {
            (false, true) => self.submit(Request::Leave),
            (true, false) => {
                self.memory.ask_to_rejoin(self.rank);
                self.await_reply();
            }
            _ => {}
        }
    }

    fn take_lost(&mut self) -> Vec<(Peer, Loss)> {
        Vec::new()
    }
}

impl Frames for Simulated {
    fn simulated_network(&mut self) -> Option<&mut dyn SimulatedNetwork> {
        Some(self)
    }

    fn poll(&mut self, _cursor: &mut usize) -> Option<Peer> {
        if self.opened.is_none() {
            let (from, header, payload) = self.inbox.pop_front()?;
            self.opened = Some((from, header, or_abort(self.memory.store().take(payload))));
        }
        self.opened.as_ref().map(|&(from, ..)| from)
    }

    fn peek(&mut self, from: Peer) -> Option<Frame> {
        self.poll(&mut 0);
        let (_, header, bytes) = self.opened.as_ref().filter(|frame| frame.0 == from)?;
        Some(Frame { header: *header, payload: bytes.bytes().as_ptr(), len: bytes.bytes().len() })
    }

    fn consume(&mut self, _from: Peer) {
        self.opened = None;
    }

    fn forget(&mut self, peer: Peer) {
        self.inbox.retain(|&(from, ..)| from != peer);
        self.claimed.retain(|&(from, _), _| from != peer.0);
    }

    fn before_sleep(&mut self) -> Duration {
        Duration::ZERO
    }
}
