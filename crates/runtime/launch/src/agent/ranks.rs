//! This host's running ranks, of every job: their processes and their PMI sockets.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use tutti_error::{Result, bail};
use tutti_pmi::{Decoder, Message, rejoin};
use tutti_sys::poll::{Epoll, EventFlags, is_readable};
use tutti_sys::process::{Pid, Status, ancestry, kill_children, pidfd};
use tutti_sys::signal::{SIGCONT, SIGINT, SIGKILL, SIGSYS, SIGTERM, SIGTSTP, send};
use tutti_sys::socket::{is_hang_up, unix};

use crate::agent::callers::Callers;
use crate::protocol::RankId;

/// Something that needs attention.
#[derive(Clone, Copy)]
pub(crate) enum Event {
    /// The rank's socket is readable.
    Request(RankId),
    /// The MPI program that the rank's wrapper started has ended.
    WrappedExit(RankId),
    /// An MPI program whose wrapper has closed its socket asks for another.
    Callers,
}

impl Event {
    fn token(self) -> u64 {
        let (Self::Request(id) | Self::WrappedExit(id)) = self else { return u64::MAX };
        u64::from(id.job) << 32 | u64::from(id.rank) << 1 | u64::from(matches!(self, Self::WrappedExit(_)))
    }

    fn from_token(token: u64) -> Self {
        let id = RankId { job: (token >> 32) as u32, rank: token as u32 >> 1 };
        match token {
            u64::MAX => Self::Callers,
            _ if token & 1 == 0 => Self::Request(id),
            _ => Self::WrappedExit(id),
        }
    }
}

struct Rank {
    pid: Pid,
    /// Until the rank closes it.
    socket: Option<UnixStream>,
    /// The socket that the rank was started with, while a program uses one of its own.
    set_aside: Option<UnixStream>,
    decoder: Decoder,
    has_sent: bool,
    /// The process that sent the last request, and its pidfd unless it is `pid`.
    program: Pid,
    program_exit: Option<OwnedFd>,
    /// What came with its request to open a journal, or to share memory.
    memory: Option<OwnedFd>,
}

impl Rank {
    /// Its MPI program and then each wrapper around that, if there is one and the program runs.
    fn wrapped(&self) -> Option<Vec<Pid>> {
        self.program_exit.as_ref().filter(|pidfd| !is_readable(pidfd)).and_then(|_| ancestry(self.program))
    }

    /// Whether an MPI program has used its socket, and still runs.
    fn is_taken(&self) -> bool {
        self.has_sent && self.socket.is_some() && (self.program == self.pid || self.wrapped().is_some())
    }

    /// Reads from another socket from now on, and gives the one so far.
    fn switch(&mut self, id: RankId, socket: Option<UnixStream>, poller: &Epoll) -> Option<UnixStream> {
        self.socket.iter().for_each(|socket| poller.remove(socket));
        let watch =
            |socket: &UnixStream| poller.add(socket, Event::Request(id).token(), EventFlags::IN).is_ok();
        std::mem::replace(&mut self.socket, socket.filter(watch))
    }
}

pub(crate) struct Ranks {
    /// Readable while there are [`events`](Self::events).
    pub poller: Epoll,
    /// The abstract address at which programs [`rejoin`].
    pub address: String,
    callers: Callers<unix::Listener, { size_of::<rejoin::Greeting>() }>,
    by_id: HashMap<RankId, Rank>,
    by_pid: HashMap<Pid, RankId>,
    /// Pipes from programs behind wrappers, which the kernel kills when these close.
    death_pipes: Vec<OwnedFd>,
    /// Whether a rank lasts as long as its program, if that outlives its wrapper. It does once they have got a signal of
    /// which a wrapper may die, and in a fault-tolerant launch, where no rank may be called dead while it runs.
    outlive_wrappers: bool,
}

impl Ranks {
    pub fn new(outlive_wrappers: bool) -> io::Result<Self> {
        let (by_id, by_pid, death_pipes) = Default::default();
        let (poller, address) = (Epoll::new()?, format!("tutti/agent/{:016x}", tutti_sys::random()));
        let callers = Callers::new(unix::Listener::bind(&unix::abstract_address(&address)?)?)?;
        poller.add(&callers, Event::Callers.token(), EventFlags::IN)?;
        Ok(Self { poller, address, callers, by_id, by_pid, death_pipes, outlive_wrappers })
    }

    pub fn add(&mut self, id: RankId, pid: Pid, socket: UnixStream) -> io::Result<()> {
        self.poller.add(&socket, Event::Request(id).token(), EventFlags::IN)?;
        let (socket, (set_aside, decoder, has_sent, program_exit, memory)) =
            (Some(socket), Default::default());
        let rank = Rank { pid, socket, set_aside, decoder, has_sent, program: pid, program_exit, memory };
        self.by_id.insert(id, rank);
        self.by_pid.insert(pid, id);
        Ok(())
    }

    /// Makes each caller's connection the socket of its rank, unless another program is that rank.
    pub fn admit_callers(&mut self) {
        for (socket, greeting) in self.callers.take() {
            let (job, rank) = rejoin::sender(greeting);
            let (id, socket) = (RankId { job, rank }, UnixStream::from(socket));
            if let Some(rank) = self.by_id.get_mut(&id).filter(|rank| !rank.is_taken())
                && unix::set_socket_passcred(&socket, true).is_ok()
                && unix::send(&socket, &[0], &[]).is_ok()
            {
                let before = rank.switch(id, Some(socket), &self.poller);
                rank.set_aside = rank.set_aside.take().or(before);
            }
        }
    }

    pub fn remove(&mut self, id: RankId) {
        if let Some(rank) = self.by_id.remove(&id) {
            unwatch(&self.poller, rank.socket);
            unwatch(&self.poller, rank.program_exit);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.by_pid.is_empty()
    }

    /// Signals the MPI programs, and those of their wrappers that have a trap. The others would die of it, though the
    /// program may handle it and go on. Any may have been stopped.
    pub fn signal(&mut self, signal: i32, is_delivered: bool) {
        self.outlive_wrappers |= ![SIGTSTP, SIGCONT].contains(&signal);
        for rank in self.running().filter(|_| !is_delivered) {
            let processes = rank.wrapped().unwrap_or_else(|| vec![rank.pid]);
            let wants =
                |&&pid: &&Pid| pid == processes[0] || signal == SIGCONT || traps(pid, processes[0], signal);
            // A wrapper that saw its program die first might exit before it had run its trap.
            processes.iter().rev().filter(wants).for_each(|&pid| send(pid, signal));
        }
    }

    /// Whether a rank's wrapper has a trap for a request to end. Shells catch SIGINT even without one.
    pub fn has_trap(&self, id: RankId) -> bool {
        self.by_id.get(&id).is_some_and(|rank| Status::of(rank.pid).catches(SIGTERM))
    }

    /// The MPI programs, as far as they are known.
    pub fn programs(&self) -> impl Iterator<Item = (RankId, Pid)> {
        self.by_pid.values().filter_map(|&id| Some((id, self.program(id)?)))
    }

    /// That of one rank.
    pub fn program(&self, id: RankId) -> Option<Pid> {
        self.by_id.get(&id).map(|rank| rank.wrapped().map_or(rank.pid, |_| rank.program))
    }

    fn running(&self) -> impl Iterator<Item = &Rank> {
        self.by_pid.values().filter_map(|id| self.by_id.get(id))
    }

    /// Whether a signal or a debugger has stopped a rank's MPI program.
    pub fn is_stopped(&self, id: RankId) -> bool {
        self.by_id.get(&id).is_some_and(|rank| Status::of(rank.program).is_stopped())
    }

    /// Kills ranks, and ignores their further events.
    pub fn kill(&mut self, which: impl Fn(RankId) -> bool) {
        let killed: Vec<_> = self.by_pid.extract_if(|_, id| which(*id)).collect();
        kill_children(killed.iter().map(|&(pid, _)| pid));
        killed.into_iter().for_each(|(_, id)| self.remove(id));
    }

    /// Kills a rank's MPI program, whose end is then reported like any other.
    pub fn expel(&self, id: RankId) {
        if let Some(rank) = self.by_id.get(&id) {
            send(rank.wrapped().map_or(rank.pid, |_| rank.program), SIGKILL);
        }
    }

    /// The events that have happened, without waiting.
    pub fn events(&self) -> Vec<Event> {
        self.poller.tokens().into_iter().map(Event::from_token).collect()
    }

    /// The rank that has ended with a child, if any.
    ///
    /// A wrapper may leave at a signal that its program is still handling. What is left of the rank is our child now,
    /// and takes its place.
    pub fn reaped(&mut self, pid: Pid) -> Option<RankId> {
        let id = self.by_pid.remove(&pid)?;
        let Some(rank) = self.by_id.get_mut(&id).filter(|_| self.outlive_wrappers) else { return Some(id) };
        let Some(successor) = rank.wrapped().and_then(|mut processes| processes.pop()) else {
            return Some(id);
        };
        rank.pid = successor;
        self.by_pid.insert(successor, id);
        unwatch(&self.poller, rank.program_exit.take_if(|_| successor == rank.program));
        None
    }

    /// Acknowledges a [`Event::WrappedExit`]. It is false if another program has sent a request since.
    pub fn take_wrapped_exit(&mut self, id: RankId) -> bool {
        let Some(rank) = self.by_id.get_mut(&id) else { return false };
        let ended = rank.program_exit.take_if(|pidfd| is_readable(pidfd));
        let has_ended = ended.is_some();
        unwatch(&self.poller, ended);
        has_ended
    }

    pub fn take_memory(&mut self, id: RankId) -> Option<OwnedFd> {
        self.by_id.get_mut(&id)?.memory.take()
    }

    /// A rank's next request, without waiting.
    pub fn receive(&mut self, id: RankId) -> Result<Option<Message>> {
        let Some(rank) = self.by_id.get_mut(&id) else { return Ok(None) };
        loop {
            if let Some(request) = rank.decoder.pop()? {
                return Ok(Some(request));
            }
            let Some(socket) = &rank.socket else { return Ok(None) };
            let mut bytes = [0; 4096];
            let mut received = match unix::receive(socket, &mut bytes, false) {
                Err(cause) if cause.kind() == ErrorKind::WouldBlock => return Ok(None),
                Ok(received) if received.len > 0 => received,
                _ => {
                    let first = rank.set_aside.take();
                    rank.switch(id, first, &self.poller);
                    return Ok(None);
                }
            };
            rank.has_sent = true;
            rank.decoder.feed(&bytes[..received.len]);
            if bytes.starts_with(b"cmd=journal") || bytes.starts_with(b"cmd=share") {
                rank.memory = received.descriptors.pop();
            } else if let Some(pipe) = received.descriptors.pop() {
                // Now and then, drop those of programs that have ended.
                if self.death_pipes.len() == self.death_pipes.capacity() {
                    self.death_pipes.retain(|pipe| !is_readable(pipe));
                }
                self.death_pipes.push(pipe);
            }
            if let Some(sender) = received.sender.filter(|&sender| sender != rank.program) {
                rank.program = sender;
                // Behind a wrapper, the MPI program is not our child. Where the kernel has no pidfd,
                // its death is noticed when the wrapper exits.
                let watch = |fd: &OwnedFd| {
                    self.poller.add(fd, Event::WrappedExit(id).token(), EventFlags::IN).is_ok()
                };
                let pidfd = Some(sender).filter(|&sender| sender != rank.pid).and_then(pidfd).filter(watch);
                unwatch(&self.poller, std::mem::replace(&mut rank.program_exit, pidfd));
            }
        }
    }

    /// Replies are short and a rank waits for each, so only a broken rank's socket is ever full.
    pub fn reply(&self, id: RankId, reply: &Message, descriptor: Option<BorrowedFd>) -> Result {
        let Some(socket) = self.by_id.get(&id).and_then(|rank| rank.socket.as_ref()) else { return Ok(()) };
        let line = reply.to_string();
        match unix::send(socket, line.as_bytes(), descriptor.as_slice()) {
            Ok(sent) if sent == line.len() => Ok(()),
            // The rank is dying, and its exit will say why.
            Err(cause) if is_hang_up(&cause) => Ok(()),
            Err(cause) if cause.kind() != ErrorKind::WouldBlock => bail!(Other, "{cause}"),
            _ => bail!(Other, "it does not read the replies"),
        }
    }
}

/// Whether a wrapper is to get a signal for its trap. Shells and Python always catch SIGINT, and with a trap on EXIT
/// bash catches every fatal signal, even SIGSYS. Such a wrapper may only die of the signal, so it is spared if its
/// program survives.
fn traps(wrapper: Pid, program: Pid, signal: i32) -> bool {
    let (wrapper, program) = (Status::of(wrapper), Status::of(program));
    let may_catch_to_die = wrapper.catches(SIGSYS) || signal == SIGINT && !wrapper.catches(SIGTERM);
    let survives = program.catches(signal) || program.ignores(signal) || program.blocks(signal);
    wrapper.catches(signal) && !(may_catch_to_die && survives)
}

fn unwatch(poller: &Epoll, fd: Option<impl AsFd>) {
    fd.into_iter().for_each(|fd| poller.remove(fd));
}
