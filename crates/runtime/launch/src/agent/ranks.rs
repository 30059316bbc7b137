//! This host's running ranks, of every job: their processes and their PMI sockets.

use std::collections::HashMap;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::io::Errno;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, sendmsg,
};
use rustix::process::{Pid, PidfdFlags, pidfd_open};
use tutti_error::{Result, bail, error};
use tutti_pmi::{Decoder, Message};

use crate::poll::{is_readable, new_poller, ready_tokens, unwatch, watch};
use crate::process::{catches, lineage, stat, survives};
use crate::protocol::RankId;
use crate::{signals, sweep};

/// Something that needs attention.
#[derive(Clone, Copy)]
pub(crate) enum Event {
    /// The rank's socket is readable.
    Request(RankId),
    /// The MPI program that the rank's wrapper started has ended.
    WrappedExit(RankId),
}

impl Event {
    fn token(self) -> u64 {
        let (Self::Request(id) | Self::WrappedExit(id)) = self;
        u64::from(id.job) << 32 | u64::from(id.rank) << 1 | u64::from(matches!(self, Self::WrappedExit(_)))
    }

    fn from_token(token: u64) -> Self {
        let id = RankId { job: (token >> 32) as u32, rank: token as u32 >> 1 };
        if token & 1 == 0 { Self::Request(id) } else { Self::WrappedExit(id) }
    }
}

struct Rank {
    pid: Pid,
    /// Until the rank closes it.
    socket: Option<UnixStream>,
    decoder: Decoder,
    /// The process that spoke last, and a descriptor that tells of its end unless it is `pid`.
    leader: Pid,
    leader_exit: Option<OwnedFd>,
    /// What came with its request to open a journal, or to share memory.
    memory: Option<OwnedFd>,
}

impl Rank {
    /// Its MPI program and then each wrapper around that, if there is one and the program runs.
    fn wrapped(&self) -> Option<Vec<Pid>> {
        self.leader_exit.as_ref().filter(|pidfd| !is_readable(pidfd)).and_then(|_| lineage(self.leader))
    }
}

/// It is readable while it has events.
pub(crate) struct Ranks {
    poller: OwnedFd,
    by_id: HashMap<RankId, Rank>,
    by_pid: HashMap<Pid, RankId>,
    /// Pipes from programs behind wrappers, which the kernel kills when these close.
    lifelines: Vec<OwnedFd>,
    /// Whether they have got a signal of which a wrapper may die, or on which it may exit.
    are_signalled: bool,
}

impl Ranks {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            poller: new_poller()?,
            by_id: HashMap::new(),
            by_pid: HashMap::new(),
            lifelines: Vec::new(),
            are_signalled: false,
        })
    }

    pub fn add(&mut self, id: RankId, pid: Pid, socket: UnixStream) -> io::Result<()> {
        watch(&self.poller, &socket, Event::Request(id).token())?;
        let rank = Rank {
            pid,
            socket: Some(socket),
            decoder: Decoder::default(),
            leader: pid,
            leader_exit: None,
            memory: None,
        };
        self.by_id.insert(id, rank);
        self.by_pid.insert(pid, id);
        Ok(())
    }

    pub fn remove(&mut self, id: RankId) {
        if let Some(rank) = self.by_id.remove(&id) {
            unwatch(&self.poller, rank.socket);
            unwatch(&self.poller, rank.leader_exit);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.by_pid.is_empty()
    }

    /// Signals the MPI programs, and those of their wrappers that have a trap. The others would die of it, though the
    /// program may handle it and go on. Any may have been stopped.
    pub fn signal(&mut self, signal: i32, is_delivered: bool) {
        self.are_signalled |= ![libc::SIGTSTP, libc::SIGCONT].contains(&signal);
        for rank in self.running().filter(|_| !is_delivered) {
            let processes = rank.wrapped().unwrap_or_else(|| vec![rank.pid]);
            let is_spared = |pid| may_catch_to_die(pid, signal) && survives(processes[0], signal);
            let has_trap = |pid| catches(pid, signal) && !is_spared(pid);
            let wants = |&&pid: &&Pid| pid == processes[0] || signal == libc::SIGCONT || has_trap(pid);
            // A wrapper that saw its program die first might exit before it had run its trap.
            processes.iter().rev().filter(wants).for_each(|&pid| signals::send(pid, signal));
        }
    }

    /// Whether a rank's wrapper has a trap for a request to end. Shells catch SIGINT even without one.
    pub fn has_trap(&self, id: RankId) -> bool {
        self.by_id.get(&id).is_some_and(|rank| catches(rank.pid, libc::SIGTERM))
    }

    /// The MPI programs, as far as they are known.
    pub fn programs(&self) -> impl Iterator<Item = Pid> {
        self.running().map(|rank| rank.wrapped().map_or(rank.pid, |_| rank.leader))
    }

    fn running(&self) -> impl Iterator<Item = &Rank> {
        self.by_pid.values().filter_map(|id| self.by_id.get(id))
    }

    /// Whether a signal or a debugger has stopped a rank's MPI program.
    pub fn is_stopped(&self, id: RankId) -> bool {
        self.by_id.get(&id).and_then(|rank| stat(rank.leader)).is_some_and(|it| it.starts_with(['T', 't']))
    }

    /// Kills ranks, of which nothing more is heard.
    pub fn kill(&mut self, which: impl Fn(RankId) -> bool) {
        let doomed: Vec<_> = self.by_pid.extract_if(|_, id| which(*id)).collect();
        sweep::kill(doomed.iter().map(|&(pid, _)| pid));
        doomed.into_iter().for_each(|(_, id)| self.remove(id));
    }

    /// The events that have happened, without waiting.
    pub fn events(&self) -> io::Result<Vec<Event>> {
        Ok(ready_tokens(&self.poller)?.into_iter().map(Event::from_token).collect())
    }

    /// The rank that has ended with a child, if any.
    ///
    /// A wrapper may leave at a signal that its program is still handling. What is left of the rank is our child now,
    /// and takes its place.
    pub fn reaped(&mut self, pid: Pid) -> Option<RankId> {
        let id = self.by_pid.remove(&pid)?;
        let Some(rank) = self.by_id.get_mut(&id).filter(|_| self.are_signalled) else { return Some(id) };
        let Some(heir) = rank.wrapped().and_then(|mut processes| processes.pop()) else { return Some(id) };
        rank.pid = heir;
        self.by_pid.insert(heir, id);
        unwatch(&self.poller, rank.leader_exit.take_if(|_| heir == rank.leader));
        None
    }

    /// Acknowledges a [`Event::WrappedExit`]. It is false if another program has spoken since.
    pub fn take_wrapped_exit(&mut self, id: RankId) -> bool {
        let Some(rank) = self.by_id.get_mut(&id) else { return false };
        let ended = rank.leader_exit.take_if(|pidfd| is_readable(pidfd));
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
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmCredentials(1), ScmRights(1))];
            let mut control = RecvAncillaryBuffer::new(&mut space);
            match recvmsg(socket, &mut [IoSliceMut::new(&mut bytes)], &mut control, RecvFlags::CMSG_CLOEXEC) {
                Err(Errno::AGAIN) => return Ok(None),
                Ok(received) if received.bytes > 0 => rank.decoder.feed(&bytes[..received.bytes]),
                _ => {
                    unwatch(&self.poller, rank.socket.take());
                    return Ok(None);
                }
            }
            let mut sender = None;
            for attached in control.drain() {
                match attached {
                    RecvAncillaryMessage::ScmCredentials(credentials) => sender = Some(credentials),
                    RecvAncillaryMessage::ScmRights(mut memory)
                        if bytes.starts_with(b"cmd=journal") || bytes.starts_with(b"cmd=share") =>
                    {
                        rank.memory = memory.next();
                    }
                    RecvAncillaryMessage::ScmRights(lifelines) => {
                        // Now and then, drop those of programs that have ended.
                        if self.lifelines.len() == self.lifelines.capacity() {
                            self.lifelines.retain(|lifeline| !is_readable(lifeline));
                        }
                        self.lifelines.extend(lifelines);
                    }
                    _ => {}
                }
            }
            if let Some(sender) = sender
                && std::mem::replace(&mut rank.leader, sender.pid) != sender.pid
            {
                // Behind a wrapper, the MPI program is not our child. Where the kernel has no pidfd,
                // its death is noticed when the wrapper exits.
                let pidfd =
                    (sender.pid != rank.pid).then(|| pidfd_open(sender.pid, PidfdFlags::empty()).ok());
                let token = Event::WrappedExit(id).token();
                let pidfd = pidfd.flatten().filter(|pidfd| watch(&self.poller, pidfd, token).is_ok());
                unwatch(&self.poller, std::mem::replace(&mut rank.leader_exit, pidfd));
            }
        }
    }

    /// Replies are short and a rank waits for each, so only a broken rank's socket is ever full.
    pub fn reply(&self, id: RankId, reply: &Message, descriptor: Option<BorrowedFd>) -> Result {
        let Some(socket) = self.by_id.get(&id).and_then(|rank| rank.socket.as_ref()) else { return Ok(()) };
        let line = reply.to_string();
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if descriptor.is_some() {
            control.push(SendAncillaryMessage::ScmRights(descriptor.as_slice()));
        }
        match sendmsg(socket, &[IoSlice::new(line.as_bytes())], &mut control, SendFlags::NOSIGNAL) {
            Ok(sent) if sent == line.len() => Ok(()),
            // The rank is dying, and its exit will say why.
            Err(Errno::PIPE | Errno::CONNRESET) => Ok(()),
            Ok(_) | Err(Errno::AGAIN) => bail!(Other, "it does not read the replies"),
            Err(cause) => Err(error!(Other, "{cause}")),
        }
    }
}

/// Whether a wrapper's handler may be no trap. Shells and Python always catch SIGINT, and with a trap on EXIT bash
/// catches every fatal signal, even SIGSYS.
fn may_catch_to_die(wrapper: Pid, signal: i32) -> bool {
    catches(wrapper, libc::SIGSYS) || signal == libc::SIGINT && !catches(wrapper, libc::SIGTERM)
}

impl AsFd for Ranks {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.poller.as_fd()
    }
}
