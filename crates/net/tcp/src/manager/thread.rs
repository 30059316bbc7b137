//! The connection manager's thread.

use std::collections::{HashSet, VecDeque};
use std::io::{self, ErrorKind};
use std::net::{IpAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::mpsc::TryRecvError;
use std::task::Poll;
use std::time::{Duration, Instant};

use ipnet::IpNet;
use parking_lot::Mutex;
use tutti_sys::poll::{self, PollFd, PollFlags, Receiver, Sender};
use tutti_sys::socket::{CloseOnFork, tcp};
use tutti_transport::ProcessId;
use tutti_transport::Secret;
use zerocopy::IntoBytes;

use super::connect::Connecting;
use super::handshake::{Awaiting, Hello, Reply};
use super::{Command, Event, Hook};

/// How many clients may be without a hello at once. Beyond that the oldest is dropped.
const MAX_INCOMING: usize = 64;

/// How many processes are being connected to at once, not counting those whose hosts have answered.
const MAX_OUTGOING: usize = 64;

/// How often timeouts are checked while any run.
const TICK: Duration = Duration::from_millis(50);

pub struct Thread {
    pub me: ProcessId,
    pub listener: Option<(CloseOnFork<TcpListener>, Secret)>,
    pub networks: Vec<IpNet>,
    pub timeout: Duration,
    pub hook: Hook,
    pub commands: Receiver<Command>,
    pub events: Sender<Event>,
    pub preamble: Arc<Mutex<Vec<u8>>>,
    pub state: State,
}

#[derive(Default)]
pub struct State {
    /// Each with the time that it has had.
    incoming: VecDeque<(Awaiting<Hello>, Duration)>,
    outgoing: Vec<Connecting>,
    queued: VecDeque<Connecting>,
    connected: HashSet<ProcessId>,
    /// The last address that worked.
    last_good: Option<IpAddr>,
}

impl Thread {
    /// Works until the manager is dropped.
    pub fn run(mut self) {
        loop {
            let elapsed = self.sleep();
            if self.take_commands() == TryRecvError::Disconnected {
                return;
            }
            for (client, waited) in std::mem::take(&mut self.state.incoming) {
                self.read_hello(client, waited + elapsed);
            }
            self.accept();
            self.connect(elapsed);
        }
    }

    /// Gives the time that has passed, but for any in which the job was suspended.
    fn sleep(&self) -> Duration {
        let State { incoming, outgoing, .. } = &self.state;
        let mut sockets = vec![PollFd::new(&self.commands, PollFlags::IN)];
        sockets.extend(self.listener.iter().map(|(listener, _)| PollFd::new(&listener.0, PollFlags::IN)));
        sockets.extend(incoming.iter().map(|(client, _)| PollFd::new(&client.stream, PollFlags::IN)));
        sockets.extend(outgoing.iter().flat_map(Connecting::sockets));
        let began = Instant::now();
        poll::sleep(&mut sockets, (incoming.len() + outgoing.len() > 0).then_some(TICK));
        began.elapsed().min(2 * TICK)
    }

    fn take_commands(&mut self) -> TryRecvError {
        loop {
            match self.commands.try_recv() {
                Ok(Command::Connect(target, secret, address)) => {
                    let candidates = address.candidates(&self.networks, self.state.last_good);
                    self.state.queued.push_back(Connecting::new(self.me, target, secret, candidates));
                }
                Ok(Command::Forget(process)) => _ = self.state.connected.remove(&process),
                Err(cause) => return cause,
            }
        }
    }

    fn accept(&mut self) {
        for _ in 0..MAX_INCOMING / 2 {
            let Some((listener, _)) = &self.listener else { return };
            match tcp::accept(&listener.0) {
                Ok(stream) => self.read_hello(Awaiting::new(stream), Duration::ZERO),
                Err(cause) if cause.kind() == ErrorKind::WouldBlock => return,
                // Descriptors have run short. If no silent client holds one, that may pass.
                Err(_) if self.state.incoming.pop_front().is_none() => return std::thread::sleep(TICK),
                Err(_) => {}
            }
        }
    }

    /// A client that fails is dropped, with no event.
    fn read_hello(&mut self, mut client: Awaiting<Hello>, waited: Duration) {
        match client.read() {
            Ok(Some(hello)) => _ = self.reply(client, &hello),
            Ok(None) if waited < self.timeout => {
                let incoming = &mut self.state.incoming;
                incoming.push_back((client, waited));
                incoming.drain(..incoming.len().saturating_sub(MAX_INCOMING));
            }
            Ok(None) | Err(_) => {}
        }
    }

    fn reply(&mut self, client: Awaiting<Hello>, hello: &Hello) -> io::Result<()> {
        let secret = self.listener.as_ref().expect("clients come from the listener").1;
        let Some(who) = hello.verify(self.me, client.stream.local_addr()?, secret) else { return Ok(()) };
        // When two connect to each other at once, the connection that the lesser has made stays.
        let has_precedence = self.me < who && self.state.outgoing.iter().any(|it| it.target == who);
        if has_precedence || self.state.connected.contains(&who) {
            return client.write(hello.sign_reply(Reply::Duplicate, secret).as_bytes()).map(drop);
        }
        // Whoever changes the preamble then finds an event for each client that got the old one.
        let shared = self.preamble.clone();
        let preamble = shared.lock();
        if client.write(&[hello.sign_reply(Reply::Accepted, secret).as_bytes(), &preamble].concat())? {
            self.state.outgoing.retain(|it| it.target != who);
            self.establish(who, client.stream);
        }
        Ok(())
    }

    fn connect(&mut self, elapsed: Duration) {
        for connecting in std::mem::take(&mut self.state.outgoing) {
            self.advance(connecting, elapsed);
        }
        while self.state.outgoing.iter().filter(|it| !it.has_reached_host()).count() < MAX_OUTGOING
            && let Some(connecting) = self.state.queued.pop_front()
        {
            if !self.state.connected.contains(&connecting.target) {
                self.advance(connecting, Duration::ZERO);
            }
        }
    }

    fn advance(&mut self, mut connecting: Connecting, elapsed: Duration) {
        match connecting.advance(elapsed, self.timeout) {
            Poll::Pending => self.state.outgoing.push(connecting),
            Poll::Ready(Ok(stream)) => {
                let ip = stream.peer_addr().ok().map(|address| address.ip()).filter(|ip| !ip.is_loopback());
                self.state.last_good = ip.or(self.state.last_good);
                self.establish(connecting.target, stream);
            }
            Poll::Ready(Err(cause)) => self.events.send((connecting.target, Err(cause))),
        }
    }

    fn establish(&mut self, process: ProcessId, stream: TcpStream) {
        self.state.connected.insert(process);
        let configured = tcp::configure(&stream, self.timeout).map_err(|cause| cause.to_string());
        let stream = configured.map(|()| Arc::new(stream)).inspect(|stream| (self.hook)(process, stream));
        self.events.send((process, stream));
    }
}
