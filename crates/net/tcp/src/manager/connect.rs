//! Connecting to one process. Its addresses are tried in turn, and a slow one does not hold up the next.
//!
//! A host accepts connections for a process that is stopped, so a handshake lasts as long as the host answers.

use std::collections::VecDeque;
use std::io;
use std::net::{SocketAddr, TcpStream};
use std::task::Poll;
use std::time::Duration;

use tutti_sys::poll::{PollFd, PollFlags};
use tutti_sys::socket::{is_hang_up, tcp};
use tutti_transport::ProcessId;
use tutti_transport::Secret;
use zerocopy::IntoBytes;

use super::handshake::{Awaiting, Hello, Reply, Signature};

/// How long an address is tried before the next is tried beside it.
const ATTEMPT_DELAY: Duration = Duration::from_millis(200);

/// A listener that is flooded hangs up on clients whose hello is late. They try again this often.
const RETRIES: u32 = 8;

pub struct Connecting {
    me: ProcessId,
    pub target: ProcessId,
    secret: Secret,
    untried: VecDeque<SocketAddr>,
    attempts: Vec<Attempt>,
    failures: Vec<String>,
    waited: Duration,
    next_start: Duration,
    retries: u32,
    /// The target has replied, at this address, that the connection which it makes is the one to keep.
    expected_from: Option<SocketAddr>,
    /// It has been tried again since, in case it was stopped before it could connect.
    has_asked_again: bool,
}

struct Attempt {
    address: SocketAddr,
    hello: Hello,
    is_hello_sent: bool,
    reply: Awaiting<Signature>,
}

impl Attempt {
    fn advance(&mut self, secret: Secret, timeout: Duration) -> io::Result<Option<Reply>> {
        if !self.is_hello_sent {
            if !self.reply.write(self.hello.as_bytes())? {
                return Ok(None);
            }
            self.is_hello_sent = true;
            tcp::configure(&self.reply.stream, timeout)?;
        }
        if tcp::unanswered_for(&self.reply.stream) > timeout {
            return Err(io::Error::other(format!("no answer in {timeout:?}")));
        }
        let Some(signature) = self.reply.read()? else { return Ok(None) };
        let reply = self.hello.verify_reply(signature, secret);
        reply.map(Some).ok_or_else(|| io::Error::other("a stranger answered"))
    }
}

impl Connecting {
    pub fn new(me: ProcessId, target: ProcessId, secret: Secret, candidates: Vec<SocketAddr>) -> Self {
        Self {
            me,
            target,
            secret,
            untried: candidates.into(),
            attempts: Vec::new(),
            failures: Vec::new(),
            waited: Duration::ZERO,
            next_start: Duration::ZERO,
            retries: 0,
            expected_from: None,
            has_asked_again: false,
        }
    }

    pub fn sockets(&self) -> impl Iterator<Item = PollFd<'_>> {
        let awaited = |it: &Attempt| if it.is_hello_sent { PollFlags::IN } else { PollFlags::OUT };
        self.attempts.iter().map(move |attempt| PollFd::new(&attempt.reply.stream, awaited(attempt)))
    }

    /// Whether a host has taken the connection, and only its process has yet to reply.
    pub fn has_reached_host(&self) -> bool {
        self.attempts.iter().any(|attempt| attempt.is_hello_sent)
    }

    /// Does what can be done now. An error says what happened at each address.
    pub fn advance(&mut self, elapsed: Duration, timeout: Duration) -> Poll<Result<TcpStream, String>> {
        self.waited += elapsed;
        for mut attempt in std::mem::take(&mut self.attempts) {
            match attempt.advance(self.secret, timeout) {
                Ok(None) => self.attempts.push(attempt),
                Ok(Some(Reply::Accepted)) => return Poll::Ready(Ok(attempt.reply.stream)),
                Ok(Some(Reply::Duplicate)) => {
                    (self.expected_from, self.waited) = (Some(attempt.address), Duration::ZERO)
                }
                Err(cause) => self.note_failure(attempt.address, &cause),
            }
        }
        if self.waited >= timeout
            && !self.has_asked_again
            && let Some(address) = self.expected_from.take()
        {
            (self.has_asked_again, self.waited, self.next_start) = (true, Duration::ZERO, Duration::ZERO);
            self.untried.push_front(address);
        }
        while self.expected_from.is_none()
            && (self.attempts.is_empty() || self.waited >= self.next_start)
            && let Some(address) = self.untried.pop_front()
        {
            self.start(address).unwrap_or_else(|cause| self.note_failure(address, &cause));
        }
        let is_trying = self.expected_from.is_some() || !self.attempts.is_empty();
        if self.has_reached_host() || is_trying && self.waited < timeout {
            return Poll::Pending;
        }
        let silent = self.attempts.iter().map(|it| format!("{}: no answer in {timeout:?}", it.address));
        let reverse = self.expected_from.map(|_| "it answers, but cannot connect to this host".into());
        let causes: Vec<String> = self.failures.drain(..).chain(silent).chain(reverse).collect();
        let text = if causes.is_empty() { "its host has no network address" } else { &causes.join("; ") };
        Poll::Ready(Err(text.into()))
    }

    fn start(&mut self, address: SocketAddr) -> io::Result<()> {
        let reply = Awaiting::new(tcp::connect(address)?);
        let hello = Hello::new(self.me, self.target, address, self.secret);
        self.attempts.push(Attempt { address, hello, is_hello_sent: false, reply });
        self.next_start = self.waited + ATTEMPT_DELAY;
        Ok(())
    }

    fn note_failure(&mut self, address: SocketAddr, cause: &io::Error) {
        if !is_hang_up(cause) {
            self.failures.push(format!("{address}: {cause}"));
        } else if self.retries < RETRIES {
            (self.retries, self.waited, self.next_start) = (self.retries + 1, Duration::ZERO, Duration::ZERO);
            self.untried.push_back(address);
        } else {
            self.failures
                .push(format!("{address}: it hangs up, so it is a stranger or another version of Tutti"));
        }
    }
}
