//! Requests to a launcher, and its replies.

use std::collections::VecDeque;
use std::io::{IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, sendmsg,
};
use tutti_error::{Result, ensure, error};
use tutti_pmi::{Decoder, Launch, Message, unescape};

use crate::lifeline::Lifeline;

/// The client's end of a PMI socket.
pub(crate) struct Connection {
    pub socket: BorrowedFd<'static>,
    decoder: Decoder,
    /// Whether the launcher looks for deadlocks. If so, its questions may come at any time.
    pub is_watched: bool,
    questions: VecDeque<Vec<u8>>,
    /// Whether the end of a fence is still to come, which it may between any two replies.
    is_in_fence: bool,
    /// The descriptor that came with the last reply.
    attached: Option<OwnedFd>,
}

impl Connection {
    pub fn new(socket: BorrowedFd<'static>) -> Self {
        let (decoder, is_watched, questions, is_in_fence, attached) = Default::default();
        Self { socket, decoder, is_watched, questions, is_in_fence, attached }
    }

    /// Writes whole lines. A lost launcher is an error, never a SIGPIPE.
    pub fn send(&self, lines: &str) -> Result {
        self.send_with(lines, None)
    }

    fn send_with(&self, lines: &str, descriptors: Option<BorrowedFd>) -> Result {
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
            self.read(RecvFlags::empty())?;
        }
    }

    fn read(&mut self, flags: RecvFlags) -> Result {
        let (mut bytes, mut space) = ([0; 2048], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
        let (mut control, flags) = (RecvAncillaryBuffer::new(&mut space), flags | RecvFlags::CMSG_CLOEXEC);
        let length = match retry_on_intr(|| {
            recvmsg(self.socket, &mut [IoSliceMut::new(&mut bytes)], &mut control, flags)
        }) {
            Err(Errno::AGAIN) if flags.contains(RecvFlags::DONTWAIT) => return Ok(()),
            received => received.map_err(|cause| error!(Other, "cannot hear the launcher: {cause}"))?.bytes,
        };
        ensure!(length > 0, Other, "the launcher closed its connection");
        if let Some(RecvAncillaryMessage::ScmRights(mut descriptors)) = control.drain().next() {
            self.attached = descriptors.next();
        }
        self.decoder.feed(&bytes[..length]);
        Ok(())
    }

    fn pop_reply(&mut self) -> Result<Option<Message>> {
        while let Some(message) = self.decoder.pop()? {
            match message.command() {
                "question" => self.questions.extend(message.get("body").map(unescape)),
                "barrier_out" => {
                    require_success("barrier_in", &message)?;
                    self.is_in_fence = false;
                }
                _ => return Ok(Some(message)),
            }
        }
        Ok(None)
    }

    /// Takes what has come unasked, without waiting. No request may be under way.
    fn take_news(&mut self) -> Result {
        self.read(RecvFlags::DONTWAIT)?;
        self.pop_reply().map(drop)
    }

    pub fn take_question(&mut self) -> Option<Vec<u8>> {
        _ = self.take_news();
        self.questions.pop_front()
    }

    pub fn enter_fence(&mut self) -> Result {
        self.is_in_fence = true;
        self.send(&Message::new("barrier_in").to_string())
    }

    pub fn has_passed_fence(&mut self) -> Result<bool> {
        self.take_news().map(|()| !self.is_in_fence)
    }

    /// One round trip, whatever its outcome.
    pub fn ask(&mut self, request: &Message, reply: &str) -> Result<Message> {
        self.send(&request.to_string())?;
        self.receive(reply)
    }

    /// One round trip that has to succeed.
    pub fn demand(&mut self, request: &Message, reply: &str) -> Result {
        require_success(request.command(), &self.ask(request, reply)?)
    }

    pub fn init(&mut self) -> Result {
        self.demand(&init_request(), "response_to_init")
    }

    pub fn hand_over_journal(&mut self, journal: OwnedFd) -> Result {
        self.send_with(&Message::new("journal").to_string(), Some(journal.as_fd()))?;
        self.receive("journal_result").map(drop)
    }

    /// Gives the first memory that a rank of this host has offered, and how many programs each had run before.
    pub fn share(&mut self, offer: BorrowedFd) -> Result<(OwnedFd, u32)> {
        self.send_with(&Message::new("share").to_string(), Some(offer))?;
        let run = self.receive("share_result")?.require("run")?;
        let lacking = || error!(Other, "no descriptor is left for the job's shared memory; see `ulimit -n`");
        Ok((self.attached.take().ok_or_else(lacking)?, run))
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
            self.send_with(
                &(init_request().to_string() + &requests.concat()),
                theirs.as_ref().map(AsFd::as_fd),
            )?;
            drop(theirs);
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

fn require_success(request: &str, reply: &Message) -> Result {
    let cause = reply.get("msg").unwrap_or("no reason given");
    ensure!(reply.succeeded(), Other, "the launcher refused {request}: {cause}");
    Ok(())
}

fn init_request() -> Message {
    Message::new("init").with("pmi_version", 1).with("pmi_subversion", 1)
}
