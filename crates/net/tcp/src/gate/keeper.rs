//! The gate's thread.

use std::collections::{HashSet, VecDeque};
use std::io::{self, ErrorKind};
use std::net::{IpAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::mpsc::TryRecvError;
use std::task::Poll;
use std::time::{Duration, Instant};

use ipnet::IpNet;
use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tutti_sys::StdioGuard;
use tutti_transport::ProcessId;
use tutti_transport::trust::Secret;
use zerocopy::IntoBytes;

use super::dial::Dial;
use super::greeting::{Awaiting, Hello, Verdict};
use super::mailbox::{Receiver, Sender};
use super::{Hook, News, Order};
use crate::socket::{self, CloseOnFork};

/// How many callers may keep silent at once. Beyond that the oldest is dropped.
const MAX_CALLERS: usize = 64;

/// How many processes are being called at once, not counting those whose hosts have answered.
const MAX_DIALS: usize = 64;

/// How often time limits are looked at while any run.
const TICK: Duration = Duration::from_millis(50);

pub struct Keeper {
    pub me: ProcessId,
    pub listener: Option<(CloseOnFork<TcpListener>, Secret)>,
    pub networks: Vec<IpNet>,
    pub patience: Duration,
    pub hook: Hook,
    pub orders: Receiver<Order>,
    pub news: Sender<News>,
    pub postscript: Arc<Mutex<Vec<u8>>>,
    pub calls: Calls,
}

#[derive(Default)]
pub struct Calls {
    /// Each with the time that it has had.
    incoming: VecDeque<(Awaiting<Hello>, Duration)>,
    outgoing: Vec<Dial>,
    queued: VecDeque<Dial>,
    linked: HashSet<ProcessId>,
    /// The last address that worked.
    proven: Option<IpAddr>,
}

impl Keeper {
    /// Works until the gate is dropped.
    pub fn run(mut self) {
        loop {
            let elapsed = self.sleep();
            if self.take_orders() == TryRecvError::Disconnected {
                return;
            }
            for (caller, waited) in std::mem::take(&mut self.calls.incoming) {
                self.hear(caller, waited + elapsed);
            }
            self.accept();
            self.dial(elapsed);
        }
    }

    /// Gives the time that has passed, but for any in which the job was suspended.
    fn sleep(&self) -> Duration {
        let Calls { incoming, outgoing, .. } = &self.calls;
        let mut sockets = vec![PollFd::new(&self.orders, PollFlags::IN)];
        sockets.extend(self.listener.iter().map(|(listener, _)| PollFd::new(&listener.0, PollFlags::IN)));
        sockets.extend(incoming.iter().map(|(caller, _)| PollFd::new(&caller.stream, PollFlags::IN)));
        sockets.extend(outgoing.iter().flat_map(Dial::sockets));
        let limit = Timespec::try_from(TICK).ok().filter(|_| incoming.len() + outgoing.len() > 0);
        let began = Instant::now();
        // Every way that this can end means "look again".
        let _ = poll(&mut sockets, limit.as_ref());
        began.elapsed().min(2 * TICK)
    }

    fn take_orders(&mut self) -> TryRecvError {
        loop {
            match self.orders.take() {
                Ok(Order::Dial(target, secret, address)) => {
                    let candidates = address.candidates(&self.networks, self.calls.proven);
                    self.calls.queued.push_back(Dial::new(self.me, target, secret, candidates));
                }
                Ok(Order::Forget(process)) => _ = self.calls.linked.remove(&process),
                Err(cause) => return cause,
            }
        }
    }

    fn accept(&mut self) {
        for _ in 0..MAX_CALLERS / 2 {
            let Some((listener, _)) = &self.listener else { return };
            let guard = StdioGuard::hold();
            let accepted = listener.0.accept();
            drop(guard);
            match accepted.and_then(|(stream, _)| stream.set_nonblocking(true).map(|()| stream)) {
                Ok(stream) => self.hear(Awaiting::new(stream), Duration::ZERO),
                Err(cause) if cause.kind() == ErrorKind::WouldBlock => return,
                // Descriptors have run short. If no silent caller holds one, that may pass.
                Err(_) if self.calls.incoming.pop_front().is_none() => return std::thread::sleep(TICK),
                Err(_) => {}
            }
        }
    }

    /// A caller's failure is its own affair.
    fn hear(&mut self, mut caller: Awaiting<Hello>, waited: Duration) {
        match caller.read() {
            Ok(Some(hello)) => _ = self.answer(caller, &hello),
            Ok(None) if waited < self.patience => {
                let incoming = &mut self.calls.incoming;
                incoming.push_back((caller, waited));
                incoming.drain(..incoming.len().saturating_sub(MAX_CALLERS));
            }
            Ok(None) | Err(_) => {}
        }
    }

    fn answer(&mut self, caller: Awaiting<Hello>, hello: &Hello) -> io::Result<()> {
        let secret = self.listener.as_ref().expect("callers come from the listener").1;
        let Some(who) = hello.verify(self.me, caller.stream.local_addr()?, secret) else { return Ok(()) };
        // When two call each other at once, the call of the lesser stays.
        let has_precedence = self.me < who && self.calls.outgoing.iter().any(|dial| dial.target == who);
        if has_precedence || self.calls.linked.contains(&who) {
            return caller.say(hello.answer(Verdict::Redundant, secret).as_bytes()).map(drop);
        }
        // Whoever changes the postscript then finds news of all who got the old one.
        let shared = self.postscript.clone();
        let postscript = shared.lock();
        if caller.say(&[hello.answer(Verdict::Welcome, secret).as_bytes(), &postscript].concat())? {
            self.calls.outgoing.retain(|dial| dial.target != who);
            self.link(who, caller.stream);
        }
        Ok(())
    }

    fn dial(&mut self, elapsed: Duration) {
        for dial in std::mem::take(&mut self.calls.outgoing) {
            self.advance(dial, elapsed);
        }
        while self.calls.outgoing.iter().filter(|dial| !dial.is_connected()).count() < MAX_DIALS
            && let Some(dial) = self.calls.queued.pop_front()
        {
            if !self.calls.linked.contains(&dial.target) {
                self.advance(dial, Duration::ZERO);
            }
        }
    }

    fn advance(&mut self, mut dial: Dial, elapsed: Duration) {
        match dial.advance(elapsed, self.patience) {
            Poll::Pending => self.calls.outgoing.push(dial),
            Poll::Ready(Ok(stream)) => {
                let ip = stream.peer_addr().ok().map(|address| address.ip()).filter(|ip| !ip.is_loopback());
                self.calls.proven = ip.or(self.calls.proven);
                self.link(dial.target, stream);
            }
            Poll::Ready(Err(cause)) => self.news.send((dial.target, Err(cause))),
        }
    }

    fn link(&mut self, process: ProcessId, stream: TcpStream) {
        self.calls.linked.insert(process);
        let configured = socket::configure(&stream, self.patience).map_err(|cause| cause.to_string());
        self.news.send((
            process,
            configured.map(|()| Arc::new(stream)).inspect(|stream| (self.hook)(process, stream)),
        ));
    }
}
