//! Executing commands. Nothing here waits: what cannot end now is handed back, to be resumed.

use std::slice;

use tutti_datatype::{Buffer, TypeMap};
use tutti_engine::{Outcome, Scratch};
use tutti_error::{Class, Error, Result, error};
use tutti_objects::ServiceTransfer;
use zerocopy::{FromBytes, TryFromBytes};

use super::Messenger;
use super::command::{Failure, Header, Kind, reply_tag};
use crate::targets::Notify;
use crate::{Action, RmaTransfer};

/// The rest of a command, if there is any.
type Rest = Option<Suspended>;

/// What follows when a message has moved. It is given the message's length, unless a GPU's driver has failed to move it.
type Continuation = dyn FnOnce(&mut Messenger, Option<usize>) -> Result<Rest>;

/// A command that is waiting for a message to move.
pub struct Suspended {
    pub transfer: ServiceTransfer,
    pub then: Box<Continuation>,
}

/// Whether an error says that the origin has ended, or has given the window up. It then needs nothing more.
pub fn is_end_of_origin(error: &Error) -> bool {
    error.class() == Class::ProcAborted || error.class().is_fault()
}

fn malformed() -> Error {
    error!(Intern, "a window was sent a command that it cannot read")
}

impl Messenger<'_, '_> {
    /// Goes on when a transfer has ended, which may be now.
    fn after(
        &mut self,
        transfer: ServiceTransfer,
        then: impl FnOnce(&mut Messenger, Option<usize>) -> Result<Rest> + 'static,
    ) -> Result<Rest> {
        if let Some(outcome) = self.engines.finish(transfer) {
            return self.resume(outcome, then);
        }
        Ok(Some(Suspended { transfer, then: Box::new(then) }))
    }

    pub(super) fn resume(
        &mut self,
        ended: Outcome,
        then: impl FnOnce(&mut Messenger, Option<usize>) -> Result<Rest>,
    ) -> Result<Rest> {
        match ended.error {
            Some(error) if is_end_of_origin(&error) => Err(error),
            // A payload that is refused is received into an empty buffer.
            Some(error) if error.class() != Class::Truncate => then(self, None),
            _ => then(self, Some(ended.len)),
        }
    }

    pub(super) fn execute(&mut self, origin: u32, command: &[u8]) -> Result<Rest> {
        let (header, body) = Header::try_read_from_prefix(command).map_err(|_| malformed())?;
        match header.kind {
            Kind::Flush => self.reply(origin, None, &Buffer::EMPTY, ()),
            // Its lock has been taken from it for good.
            Kind::Signal if self.has_died(origin) => Ok(None),
            Kind::Signal => {
                self.targets.deliver(
                    origin,
                    self.targets.me,
                    header.signal,
                    &mut |rank, notify| match notify {
                        // Only a grant follows from another signal.
                        Notify::Send(_) => self.state.granted.push(rank),
                        Notify::Ring => {
                            self.engines.with_any(|it| it.transport().ring(self.targets.peer(rank)))
                        }
                    },
                );
                Ok(None)
            }
            _ if header.is_announcement => {
                let Ok(command) = Scratch::bytes(header.count) else {
                    return self.after_payload(origin, Buffer::EMPTY, move |window, _| {
                        window.refuse(origin, header, Failure::NoMemory)
                    });
                };
                self.after_payload(origin, command.buffer.clone(), move |window, len| {
                    let (whole, len) = (command, len.ok_or_else(malformed)?);
                    // SAFETY: so many bytes have been received.
                    window.execute(origin, unsafe { slice::from_raw_parts(whole.base, len) })
                })
            }
            _ => self.execute_transfer(origin, header, body),
        }
    }

    fn execute_transfer(&mut self, origin: u32, header: Header, body: &[u8]) -> Result<Rest> {
        let (map, operand) = match header.element() {
            Some(element) => (element.into(), body),
            None => self.read_type(body)?,
        };
        let action = header.action().ok_or_else(malformed)?;
        header.count.checked_mul(map.size()).ok_or_else(malformed)?;
        if self.targets.check_range(self.targets.me, header.offset, header.count, &map).is_err() {
            return self.refuse(origin, header, Failure::OutOfRange);
        }
        // SAFETY: the elements lie in this rank's part of the window, and the command outlasts `finish`.
        let (target, operand) = unsafe {
            let target =
                Buffer::locate(self.targets.own().base.wrapping_offset(header.offset), header.count, &map);
            (target, Buffer::bytes(operand.as_ptr().cast_mut(), operand.len()))
        };
        let count = move |window: &mut Messenger| window.state.balance -= i64::from(header.is_counted);
        let Ok(target) = target else {
            count(self);
            return self.refuse(origin, header, Failure::Driver);
        };
        match action {
            Action::Get => return self.reply(origin, None, &target, ()),
            Action::Put if header.has_payload => {
                return self.after_payload(origin, target, move |window, len| {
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
        let finish = move |window: &mut Messenger, operand| {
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
        self.after_payload(origin, operand.buffer.clone(), move |window, len| {
            let (whole, Some(len)) = (operand, len) else {
                return window.fail(origin, header, Failure::Driver);
            };
            finish(window, whole.buffer.slice(0, len))
        })
    }

    /// The type that a command describes, and what follows the description.
    fn read_type<'a>(&mut self, body: &'a [u8]) -> Result<(TypeMap, &'a [u8])> {
        let (len, body) = usize::read_from_prefix(body).map_err(|_| malformed())?;
        let (description, rest) = body.split_at_checked(len).ok_or_else(malformed)?;
        let last = &mut self.state.last_type;
        let (_, map) = match last.take() {
            Some(known) if *known.0 == *description => last.insert(known),
            _ => last.insert((description.into(), TypeMap::from_bytes(description)?)),
        };
        Ok((map.clone(), rest))
    }

    /// Discards a command's payload, and has the command fail.
    fn refuse(&mut self, origin: u32, header: Header, failure: Failure) -> Result<Rest> {
        if !header.has_payload {
            return self.fail(origin, header, failure);
        }
        self.after_payload(origin, Buffer::EMPTY, move |window, _| window.fail(origin, header, failure))
    }

    /// Tells the origin, in this command's reply or else in the next.
    fn fail(&mut self, origin: u32, header: Header, failure: Failure) -> Result<Rest> {
        if header.needs_reply {
            return self.reply(origin, Some(failure), &Buffer::EMPTY, ());
        }
        self.state.refused.entry(origin).or_insert(failure);
        Ok(None)
    }

    fn has_died(&mut self, rank: u32) -> bool {
        self.targets.messaging().is_fault_tolerant
            && self.engines.with_any(|it| it.has_died(self.targets.peer(rank)))
    }

    /// Goes on when an origin's next payload has been received.
    fn after_payload(
        &mut self,
        origin: u32,
        into: Buffer,
        then: impl FnOnce(&mut Messenger, Option<usize>) -> Result<Rest> + 'static,
    ) -> Result<Rest> {
        let payload = self.receive(origin, self.targets.messaging().payloads, Some(0), into);
        self.after(payload, then)
    }

    /// `owner` is kept until the data has left.
    fn reply<T: 'static>(
        &mut self,
        origin: u32,
        own: Option<Failure>,
        data: &Buffer,
        owner: T,
    ) -> Result<Rest> {
        let tag = reply_tag([own, self.state.refused.remove(&origin)]);
        let reply = self.send(origin, self.targets.messaging().replies, tag, data);
        self.after(reply, move |_, _| {
            drop(owner);
            Ok(None)
        })
    }
}
