//! Requests to a launcher, and its replies.

use std::collections::VecDeque;
use std::io::IoSlice;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::io::retry_on_intr;
use rustix::net::{RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags, recv, sendmsg};
use tutti_error::{Result, ensure, error};
use tutti_pmi::{Decoder, Launch, Message, unescape};

use crate::lifeline::Lifeline;

/// The client's end of a PMI socket.
pub(crate) struct Connection {
    socket: BorrowedFd<'static>,
    decoder: Decoder,
    /// Whether the launcher looks for deadlocks. If so, its questions may come at any time.
    pub is_watched: bool,
    questions: VecDeque<Vec<u8>>,
}

impl Connection {
    pub fn new(socket: BorrowedFd<'static>) -> Self {
        Self { socket, decoder: Decoder::default(), is_watched: false, questions: VecDeque::new() }
    }

    /// Writes whole lines. A lost launcher is an error, never a SIGPIPE.
    pub fn send(&self, lines: &str) -> Result {
        self.send_with(lines, None)
    }

    fn send_with(&self, lines: &str, descriptor: Option<OwnedFd>) -> Result {
        let descriptors = descriptor.as_ref().map(AsFd::as_fd);
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if descriptors.is_some() {
            control.push(SendAncillaryMessage::ScmRights(descriptors.as_slice()));
        }
        let mut rest = lines.as_bytes();
        while !rest.is_empty() {
            let sent = retry_on_intr(|| {
                sendmsg(self.socket, &[IoSlice::new(rest)], &mut control, SendFlags::NOSIGNAL)
            });
            control.clear();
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
            let mut bytes = [0; 2048];
            let (length, _) = retry_on_intr(|| recv(self.socket, &mut bytes, RecvFlags::empty()))
                .map_err(|cause| error!(Other, "cannot hear the launcher: {cause}"))?;
            ensure!(length > 0, Other, "the launcher closed its connection");
            self.decoder.feed(&bytes[..length]);
        }
    }

    fn pop_reply(&mut self) -> Result<Option<Message>> {
        while let Some(message) = self.decoder.pop()? {
            if message.command() != "question" {
                return Ok(Some(message));
            }
            self.questions.extend(message.get("body").map(unescape));
        }
        Ok(None)
    }

    /// No request may be under way.
    pub fn take_question(&mut self) -> Option<Vec<u8>> {
        let mut bytes = [0; 256];
        if let Ok((length, _)) = recv(self.socket, &mut bytes, RecvFlags::DONTWAIT) {
            self.decoder.feed(&bytes[..length]);
        }
        _ = self.pop_reply();
        self.questions.pop_front()
    }

    /// One round trip, whatever its outcome.
    pub fn ask(&mut self, request: &Message, reply: &str) -> Result<Message> {
        self.send(&request.to_string())?;
        self.receive(reply)
    }

    /// One round trip that has to succeed.
    pub fn demand(&mut self, request: &Message, reply: &str) -> Result {
        let reply = self.ask(request, reply)?;
        let cause = reply.get("msg").unwrap_or("no reason given");
        ensure!(reply.succeeded(), Other, "the launcher refused {}: {cause}", request.command());
        Ok(())
    }

    pub fn init(&mut self) -> Result {
        self.demand(&init_request(), "response_to_init")
    }

    pub fn hand_over_journal(&mut self, journal: OwnedFd) -> Result {
        self.send_with(&Message::new("journal").to_string(), Some(journal))?;
        self.receive("journal_result").map(drop)
    }

    pub fn finalize(&mut self) -> Result {
        self.demand(&Message::new("finalize"), "finalize_ack")
    }

    pub fn spawn(&mut self, launch: &Launch) -> Result {
        launch.check_size()?;
        let reply = self.ask(&launch.to_message(), "spawn_result")?;
        let cause = unescape(reply.get("msg").unwrap_or_default());
        ensure!(reply.succeeded(), Spawn, "{}", String::from_utf8_lossy(&cause));
        Ok(())
    }

    /// A word of the key-value store, as it is.
    pub fn get(&mut self, store: &str, key: &str) -> Result<Option<String>> {
        let reply = self.ask(&Message::new("get").with("kvsname", store).with("key", key), "get_result")?;
        Ok(reply.get("value").filter(|_| reply.succeeded()).map(str::to_owned))
    }

    /// Opens the conversation and returns the store name, appnum and universe size.
    /// Only Tutti's launcher takes a lifeline, and pipelined requests, which save three round trips.
    pub fn greet(&mut self, native: bool) -> Result<[Message; 3]> {
        let questions = ["my_kvsname", "appnum", "universe_size"];
        let request = |question| Message::new(&format!("get_{question}"));
        if native {
            let requests = questions.map(|question| request(question).to_string());
            let (lifeline, theirs) = Lifeline::new().unzip();
            self.send_with(&(init_request().to_string() + &requests.concat()), theirs)?;
            self.is_watched = self.receive("response_to_init")?.get("deadlocks").is_some();
            if let Some(lifeline) = lifeline {
                lifeline.arm();
            }
        } else {
            self.init()?;
        }
        let mut answer = |question| match native {
            true => self.receive(question),
            false => self.ask(&request(question), question),
        };
        let [name, appnum, universe] = questions;
        Ok([answer(name)?, answer(appnum)?, answer(universe)?])
    }
}

fn init_request() -> Message {
    Message::new("init").with("pmi_version", 1).with("pmi_subversion", 1)
}
