//! Calling one process. Its addresses are tried in turn, and a slow one does not hold up the next.
//!
//! A host accepts connections for a process that is stopped, so such a call lasts as long as the host answers.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpStream};
use std::task::Poll;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use tutti_transport::ProcessId;
use tutti_transport::trust::Secret;
use zerocopy::IntoBytes;

use super::greeting::{Answer, Awaiting, Hello, Verdict};
use crate::socket;

/// How long an address has the field to itself.
const HEAD_START: Duration = Duration::from_millis(200);

/// A listener that is flooded hangs up on callers whose hello is late. They call again this often.
const REDIALS: u32 = 8;

pub struct Dial {
    me: ProcessId,
    pub target: ProcessId,
    secret: Secret,
    untried: VecDeque<SocketAddr>,
    attempts: Vec<Attempt>,
    failures: Vec<String>,
    waited: Duration,
    next_start: Duration,
    redials: u32,
    /// The target has said that its own call is the one to keep, at this address.
    expected_from: Option<SocketAddr>,
    /// It has been called again since, in case it was stopped before its call could leave.
    has_asked_again: bool,
}

struct Attempt {
    address: SocketAddr,
    hello: Hello,
    greeted: bool,
    line: Awaiting<Answer>,
}

impl Attempt {
    fn advance(&mut self, secret: Secret, patience: Duration) -> io::Result<Option<Verdict>> {
        if !self.greeted && self.line.say(self.hello.as_bytes())? {
            self.greeted = true;
            socket::configure(&self.line.stream, patience)?;
        }
        if self.greeted && socket::silence(&self.line.stream) > patience {
            return Err(io::Error::other(format!("no answer in {patience:?}")));
        }
        let Some(answer) = self.greeted.then(|| self.line.read()).transpose()?.flatten() else {
            return Ok(None);
        };
        self.hello.verdict(answer, secret).map(Some).ok_or_else(|| io::Error::other("a stranger answered"))
    }
}

impl Dial {
    pub fn new(me: ProcessId, target: ProcessId, secret: Secret, candidates: Vec<SocketAddr>) -> Self {
        let (attempts, failures, waited, next_start, redials, expected_from, has_asked_again) =
            Default::default();
        let untried = candidates.into();
        Self {
            me,
            target,
            secret,
            untried,
            attempts,
            failures,
            waited,
            next_start,
            redials,
            expected_from,
            has_asked_again,
        }
    }

    pub fn sockets(&self) -> impl Iterator<Item = PollFd<'_>> {
        let awaited = |it: &Attempt| if it.greeted { PollFlags::IN } else { PollFlags::OUT };
        self.attempts.iter().map(move |attempt| PollFd::new(&attempt.line.stream, awaited(attempt)))
    }

    /// Whether a host has taken the call, and only its process has yet to answer.
    pub fn is_connected(&self) -> bool {
        self.attempts.iter().any(|attempt| attempt.greeted)
    }

    /// Does what can be done now. An error says what happened at each address.
    pub fn advance(&mut self, elapsed: Duration, patience: Duration) -> Poll<Result<TcpStream, String>> {
        self.waited += elapsed;
        for mut attempt in std::mem::take(&mut self.attempts) {
            match attempt.advance(self.secret, patience) {
                Ok(None) => self.attempts.push(attempt),
                Ok(Some(Verdict::Welcome)) => return Poll::Ready(Ok(attempt.line.stream)),
                Ok(Some(Verdict::Redundant)) => {
                    (self.expected_from, self.waited) = (Some(attempt.address), Duration::ZERO)
                }
                Err(cause) => self.note_failure(attempt.address, &cause),
            }
        }
        if self.waited >= patience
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
        if self.is_connected() || is_trying && self.waited < patience {
            return Poll::Pending;
        }
        let silent = self.attempts.iter().map(|it| format!("{}: no answer in {patience:?}", it.address));
        let callback = self.expected_from.map(|_| "it answers, but its own call does not get here".into());
        let causes: Vec<String> = self.failures.drain(..).chain(silent).chain(callback).collect();
        Poll::Ready(Err(if causes.is_empty() {
            "its host has no network address".into()
        } else {
            causes.join("; ")
        }))
    }

    fn start(&mut self, address: SocketAddr) -> io::Result<()> {
        let socket = socket::open(address.ip())?;
        match rustix::net::connect(&socket, &address) {
            Ok(()) | Err(Errno::INPROGRESS) => {}
            Err(cause) => return Err(cause.into()),
        }
        let hello = Hello::new(self.me, self.target, address, self.secret);
        self.attempts.push(Attempt { address, hello, greeted: false, line: Awaiting::new(socket.into()) });
        self.next_start = self.waited + HEAD_START;
        Ok(())
    }

    fn note_failure(&mut self, address: SocketAddr, cause: &io::Error) {
        let hung_up = matches!(
            cause.kind(),
            ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe
        );
        if !hung_up {
            self.failures.push(format!("{address}: {cause}"));
        } else if self.redials < REDIALS {
            (self.redials, self.waited, self.next_start) = (self.redials + 1, Duration::ZERO, Duration::ZERO);
            self.untried.push_back(address);
        } else {
            self.failures
                .push(format!("{address}: it hangs up, so it is a stranger or another version of Tutti"));
        }
    }
}
