//! Requests to a launcher, and its replies.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use tutti_error::{Result, ensure, error};
use tutti_pmi::{Decoder, Launch, Message, unescape};
use tutti_sys::process;
use tutti_sys::socket::unix;

/// The client's end of a PMI socket.
pub(crate) struct Connection {
    pub socket: BorrowedFd<'static>,
    /// Whether the launcher is Tutti's.
    pub native: bool,
    /// The name of the job's key-value store.
    pub store: String,
    decoder: Decoder,
    /// Whether the launcher looks for deadlocks. If so, its probes may come at any time.
    pub detects_deadlocks: bool,
    probes: VecDeque<Vec<u8>>,
    /// Whether the launcher lets the job go on when a rank dies.
    pub is_fault_tolerant: bool,
    /// Whether the end of a fence is still to come, which it may between any two replies.
    is_in_fence: bool,
    /// The descriptor that came with the last reply.
    pub attached: Option<OwnedFd>,
}

impl Connection {
    pub fn new(socket: BorrowedFd<'static>) -> Self {
        let (native, store, decoder, detects_deadlocks, probes, is_in_fence, attached) = Default::default();
        let is_fault_tolerant = false;
        Self {
            socket,
            native,
            store,
            decoder,
            detects_deadlocks,
            probes,
            is_fault_tolerant,
            is_in_fence,
            attached,
        }
    }

    /// Writes whole lines. A lost launcher is an error, never a SIGPIPE.
    pub fn send(&self, lines: &str) -> Result {
        self.send_with(lines, None)
    }

    pub fn send_with(&self, lines: &str, mut descriptor: Option<BorrowedFd>) -> Result {
        let mut rest = lines.as_bytes();
        while !rest.is_empty() {
            let sent = unix::send(self.socket, rest, descriptor.take().as_slice());
            rest = &rest[sent.map_err(|cause| error!(Other, "cannot reach the launcher: {cause}"))?..];
        }
        Ok(())
    }

    /// The next message, which must be the named reply.
    pub fn receive(&mut self, reply: &str) -> Result<Message> {
        loop {
            if let Some(message) = self.pop_reply()? {
                let command = message.command();
                ensure!(command == reply, Other, "the launcher answered {command} in place of {reply}");
                return Ok(message);
            }
            self.read(true)?;
        }
    }

    fn read(&mut self, may_wait: bool) -> Result {
        let mut bytes = [0; 2048];
        let received = match unix::receive(self.socket, &mut bytes, may_wait) {
            Err(cause) if cause.kind() == ErrorKind::WouldBlock && !may_wait => return Ok(()),
            received => received.map_err(|cause| error!(Other, "cannot read from the launcher: {cause}"))?,
        };
        ensure!(received.len > 0, Other, "the launcher closed its connection");
        self.attached = received.descriptors.into_iter().next().or(self.attached.take());
        self.decoder.feed(&bytes[..received.len]);
        Ok(())
    }

    fn pop_reply(&mut self) -> Result<Option<Message>> {
        while let Some(message) = self.decoder.pop()? {
            match message.command() {
                "question" => self.probes.extend(message.get("body").map(unescape)),
                "barrier_out" => {
                    require_success("barrier_in", &message)?;
                    self.is_in_fence = false;
                }
                _ => return Ok(Some(message)),
            }
        }
        Ok(None)
    }

    /// Takes probes and the end of a fence, without waiting. No request may be under way.
    fn read_unrequested(&mut self) -> Result {
        self.read(false)?;
        self.pop_reply().map(drop)
    }

    pub fn take_probe(&mut self) -> Option<Vec<u8>> {
        _ = self.read_unrequested();
        self.probes.pop_front()
    }

    pub fn enter_fence(&mut self) -> Result {
        self.is_in_fence = true;
        self.send(&Message::new("barrier_in").to_string())
    }

    pub fn has_passed_fence(&mut self) -> Result<bool> {
        self.read_unrequested().map(|()| !self.is_in_fence)
    }

    /// One round trip, whatever its outcome.
    pub fn ask(&mut self, request: &Message, reply: &str) -> Result<Message> {
        self.send(&request.to_string())?;
        self.receive(reply)
    }

    /// One round trip that has to succeed.
    pub fn require(&mut self, request: &Message, reply: &str) -> Result {
        require_success(request.command(), &self.ask(request, reply)?)
    }

    pub fn init(&mut self) -> Result {
        self.require(&init_request(), "response_to_init")
    }

    pub fn finalize(&mut self) -> Result {
        self.require(&Message::new("finalize"), "finalize_ack")
    }

    /// Gives the number of the new job.
    pub fn spawn(&mut self, launch: &Launch) -> Result<Option<u32>> {
        launch.check_size()?;
        let reply = self.ask(&launch.to_message(), "spawn_result")?;
        ensure!(reply.succeeded(), Spawn, "{}", reply.text("msg"));
        Ok(reply.require("job").ok())
    }

    /// A word of the key-value store, as it is.
    pub fn get(&mut self, key: &str) -> Result<Option<String>> {
        let reply =
            self.ask(&Message::new("get").with("kvsname", &self.store).with("key", key), "get_result")?;
        Ok(reply.get("value").filter(|_| reply.succeeded()).map(str::to_owned))
    }

    /// Initializes the connection, and returns the replies with the appnum and the universe size.
    pub fn open(&mut self, native: bool) -> Result<[Message; 2]> {
        let replies = ["my_kvsname", "appnum", "universe_size"];
        let request = |reply| Message::new(&format!("get_{reply}"));
        self.native = native;
        if native {
            // Only Tutti's launcher takes pipelined requests, which save three round trips.
            self.init_native(&replies.map(|reply| request(reply).to_string()).concat())?;
        } else {
            self.init()?;
        }
        let mut receive = |reply| if native { self.receive(reply) } else { self.ask(&request(reply), reply) };
        let [store, appnum, universe] = [receive(replies[0])?, receive(replies[1])?, receive(replies[2])?];
        self.store = store.require("kvsname")?;
        Ok([appnum, universe])
    }

    /// Also makes this process die with the agent, even if that is killed before it can clean up. The kernel does so for
    /// the agent's own children. A rank behind a wrapper gives the agent the only writing end of a *death pipe*.
    fn init_native(&mut self, requests: &str) -> Result {
        let (ours, theirs) = (!process::dies_with_parent()).then(io::pipe).and_then(io::Result::ok).unzip();
        self.send_with(&(init_request().to_string() + requests), theirs.as_ref().map(AsFd::as_fd))?;
        drop(theirs);
        let reply = self.receive("response_to_init")?;
        require_success("init", &reply)?;
        self.detects_deadlocks = reply.get("deadlocks").is_some();
        self.is_fault_tolerant = reply.get("fault_tolerant") == Some("1");
        // Only now, so that an agent with no room for its end does not kill us.
        ours.into_iter().for_each(process::die_with_writer);
        Ok(())
    }
}

fn require_success(request: &str, reply: &Message) -> Result {
    let cause = reply.get("msg").unwrap_or("no reason given");
    ensure!(reply.succeeded(), Other, "the launcher refused {request}: {cause}");
    Ok(())
}

fn init_request() -> Message {
    Message::new("init").with("pmi_version", 1).with("pmi_subversion", 1)
}
