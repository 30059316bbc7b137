//! Executing commands. Nothing here waits: what cannot end now is handed back, to be resumed.

use std::slice;

use tutti_datatype::{Buffer, TypeMap};
use tutti_engine::{Mode, Scratch};
use tutti_error::{Class, Error, Result, error};
use tutti_objects::{Activity, Source};
use zerocopy::{FromBytes, TryFromBytes};

use super::command::{Failure, Header, Kind, reply_tag};
use crate::{Action, Epochs, RmaTransfer, Window};

/// The rest of a command, if there is any.
type Rest = Option<Suspended>;

/// What follows when a message has moved. It is given the message's length, unless a GPU's driver has failed to move it.
type Continuation = dyn FnOnce(&Window, Option<usize>) -> Result<Rest>;

/// A command that is waiting for a message to move.
pub struct Suspended {
    pub activity: Activity,
    pub then: Box<Continuation>,
}

/// Whether an error says that the origin has ended, or has given the window up. It then needs nothing more.
pub fn is_end_of_origin(error: &Error) -> bool {
    error.class() == Class::ProcAborted || error.class().is_fault()
}

fn malformed() -> Error {
    error!(Intern, "a window was sent a command that it cannot read")
}

impl Window {
    /// Goes on when an activity has ended, which may be now.
    fn after(
        &self,
        activity: Activity,
        then: impl FnOnce(&Self, Option<usize>) -> Result<Rest> + 'static,
    ) -> Result<Rest> {
        if activity.is_done(self.comm.process) {
            return self.resume(activity, then);
        }
        Ok(Some(Suspended { activity, then: Box::new(then) }))
    }

    pub(super) fn resume(
        &self,
        ended: Activity,
        then: impl FnOnce(&Self, Option<usize>) -> Result<Rest>,
    ) -> Result<Rest> {
        let status = ended.finish(self.comm.process);
        match status.error {
            Some(error) if is_end_of_origin(&error) => Err(error),
            // A payload that is refused is received into an empty buffer.
            Some(error) if error.class() != Class::Truncate => then(self, None),
            _ => then(self, Some(status.len)),
        }
    }

    pub(super) fn execute(&self, origin: u32, command: &[u8]) -> Result<Rest> {
        let (header, body) = Header::try_read_from_prefix(command).map_err(|_| malformed())?;
        match header.kind {
            Kind::Flush => self.reply(origin, None, &Buffer::EMPTY, ()),
            // Its lock has been taken from it for good.
            Kind::Signal if self.fault_tolerance.is_some() && self.has_died(origin) => Ok(None),
            Kind::Signal => {
                self.deliver(origin, self.comm.rank, header.signal);
                Ok(None)
            }
            _ if header.is_announcement => {
                let Ok(command) = Scratch::bytes(header.count) else {
                    return self.after(self.receive_payload(origin, Buffer::EMPTY)?, move |window, _| {
                        window.refuse(origin, header, Failure::NoMemory)
                    });
                };
                self.after(self.receive_payload(origin, command.buffer.clone())?, move |window, len| {
                    let (whole, len) = (command, len.ok_or_else(malformed)?);
                    // SAFETY: so many bytes have been received.
                    window.execute(origin, unsafe { slice::from_raw_parts(whole.base, len) })
                })
            }
            _ => self.execute_transfer(origin, header, body),
        }
    }

    fn execute_transfer(&self, origin: u32, header: Header, body: &[u8]) -> Result<Rest> {
        let (map, operand) = match header.element() {
            Some(element) => (element.into(), body),
            None => self.read_type(body)?,
        };
        let action = header.action().ok_or_else(malformed)?;
        header.count.checked_mul(map.size()).ok_or_else(malformed)?;
        if self.check_range(self.comm.rank, header.offset, header.count, &map).is_err() {
            return self.refuse(origin, header, Failure::OutOfRange);
        }
        // SAFETY: the elements lie in this rank's part of the window, and the command outlasts `finish`.
        let (target, operand) = unsafe {
            let target = Buffer::locate(self.own().base.wrapping_offset(header.offset), header.count, &map);
            (target, Buffer::bytes(operand.as_ptr().cast_mut(), operand.len()))
        };
        let count =
            move |window: &Self| window.messaging().balance.update(|it| it - i64::from(header.is_counted));
        let Ok(target) = target else {
            count(self);
            return self.refuse(origin, header, Failure::Driver);
        };
        match action {
            Action::Get => return self.reply(origin, None, &target, ()),
            Action::Put if header.has_payload => {
                return self.after(self.receive_payload(origin, target)?, move |window, len| {
                    count(window);
                    // A counted put has its target on the host, so its origin knows of any failure.
                    if len.is_none() && !header.is_counted {
                        window.fail(origin, header, Failure::Driver)
                    } else {
                        Ok(None)
                    }
                });
            }
            _ => {}
        }
        let stage = |is_needed| bool::then(is_needed, || Scratch::bytes(target.len())).transpose();
        let (Ok(result), Ok(payload)) = (stage(header.needs_reply), stage(header.has_payload)) else {
            return self.refuse(origin, header, Failure::NoMemory);
        };
        let finish = move |window: &Self, operand| {
            let transfer =
                RmaTransfer { action, operand, result: result.as_ref().map(|it| it.buffer.clone()) };
            let applied = transfer.apply(&target, &map, &window.targets.control().words().accumulating);
            count(window);
            if let Err(error) = applied {
                let failure = if error.class() == Class::NoMem { Failure::NoMemory } else { Failure::Driver };
                return window.fail(origin, header, failure);
            }
            transfer.result.map_or(Ok(None), |old| window.reply(origin, None, &old, result))
        };
        let Some(operand) = payload else { return finish(self, operand) };
        self.after(self.receive_payload(origin, operand.buffer.clone())?, move |window, len| {
            let (whole, Some(len)) = (operand, len) else {
                return window.fail(origin, header, Failure::Driver);
            };
            finish(window, whole.buffer.slice(0, len))
        })
    }

    /// The type that a command describes, and what follows the description.
    fn read_type<'a>(&self, body: &'a [u8]) -> Result<(TypeMap, &'a [u8])> {
        let (len, body) = usize::read_from_prefix(body).map_err(|_| malformed())?;
        let (description, rest) = body.split_at_checked(len).ok_or_else(malformed)?;
        let mut last = self.messaging().last_type.borrow_mut();
        let (_, map) = match last.take() {
            Some(known) if *known.0 == *description => last.insert(known),
            _ => last.insert((description.into(), TypeMap::from_bytes(description)?)),
        };
        Ok((map.clone(), rest))
    }

    /// Discards a command's payload, and has the command fail.
    fn refuse(&self, origin: u32, header: Header, failure: Failure) -> Result<Rest> {
        let payload = header.has_payload.then(|| self.receive_payload(origin, Buffer::EMPTY)).transpose()?;
        self.after(payload.unwrap_or(Activity::Done(None)), move |window, _| {
            window.fail(origin, header, failure)
        })
    }

    /// Tells the origin, in this command's reply or else in the next.
    fn fail(&self, origin: u32, header: Header, failure: Failure) -> Result<Rest> {
        if header.needs_reply {
            return self.reply(origin, Some(failure), &Buffer::EMPTY, ());
        }
        self.messaging().refused.borrow_mut().entry(origin).or_insert(failure);
        Ok(None)
    }

    fn receive_payload(&self, origin: u32, into: Buffer) -> Result<Activity> {
        self.messaging().payloads.start_receive(into, Source::Rank(origin), Some(0))
    }

    /// `owner` is kept until the data has left.
    fn reply<T: 'static>(&self, origin: u32, own: Option<Failure>, data: &Buffer, owner: T) -> Result<Rest> {
        let tag = reply_tag([own, self.messaging().refused.borrow_mut().remove(&origin)]);
        self.after(self.comm.start_send(data, Some(origin), tag, Mode::Standard)?, move |_, _| {
            drop(owner);
            Ok(None)
        })
    }
}
