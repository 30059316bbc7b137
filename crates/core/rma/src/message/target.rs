//! Carrying out orders. Nothing here waits: what cannot end now is handed back, to be resumed.

use tutti_datatype::{Buffer, TypeMap};
use tutti_engine::Mode;
use tutti_error::{Class, Error, Result, error};
use tutti_objects::{Activity, Source};
use zerocopy::{FromBytes, TryFromBytes};

use super::order::{Header, Kind, Refusal, Verdict};
use crate::{Transfer, Verb, Window};

/// The rest of an order, if there is any.
pub type Rest = Option<Stalled>;

/// What follows when a message has moved. It is given the message's length.
type Sequel = dyn FnOnce(&Window, usize) -> Result<Rest>;

/// An order that is waiting for a message to move.
pub struct Stalled {
    pub activity: Activity,
    pub then: Box<Sequel>,
}

/// Memory of an order's own, with a buffer over it that lasts as long.
struct Staging {
    /// Empty: the memory is its spare capacity.
    bytes: Vec<u8>,
    buffer: Buffer,
}

impl Staging {
    fn new(len: usize) -> Option<Self> {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(len).ok()?;
        // SAFETY: whoever uses the buffer keeps this value until that use has ended.
        Some(Self { buffer: unsafe { Buffer::bytes(bytes.as_mut_ptr(), len) }, bytes })
    }
}

fn malformed() -> Error {
    error!(Intern, "a window was sent an order that it cannot read")
}

impl Window {
    /// Goes on when an activity has ended, which may be now.
    fn after(
        &self,
        activity: Activity,
        then: impl FnOnce(&Self, usize) -> Result<Rest> + 'static,
    ) -> Result<Rest> {
        if activity.is_done(self.comm.process) {
            return self.resume(activity, then);
        }
        Ok(Some(Stalled { activity, then: Box::new(then) }))
    }

    pub(super) fn resume(
        &self,
        ended: Activity,
        then: impl FnOnce(&Self, usize) -> Result<Rest>,
    ) -> Result<Rest> {
        let status = ended.finish(self.comm.process);
        match status.error {
            // Freight that is refused is received into no room at all.
            Some(error) if error.class() != Class::Truncate => Err(error),
            _ => then(self, status.len),
        }
    }

    pub(super) fn carry_out(&self, origin: u32, order: &[u8]) -> Result<Rest> {
        let (header, body) = Header::try_read_from_prefix(order).map_err(|_| malformed())?;
        match header.kind {
            Kind::Flush => self.answer(origin, None, &Buffer::EMPTY, ()),
            Kind::Signal => {
                self.deliver(origin, self.comm.rank, header.signal);
                Ok(None)
            }
            Kind::Long => {
                let Some(mut order) = Staging::new(header.count) else {
                    return self.after(self.receive_freight(origin, Buffer::EMPTY)?, move |window, _| {
                        window.refuse(origin, header.announced(), Refusal::NoMemory)
                    });
                };
                let freight = self.receive_freight(origin, order.buffer.clone())?;
                self.after(freight, move |window, len| {
                    // SAFETY: so many bytes have been received.
                    unsafe { order.bytes.set_len(len) };
                    window.carry_out(origin, &order.bytes)
                })
            }
            _ => self.carry_out_transfer(origin, header, body),
        }
    }

    fn carry_out_transfer(&self, origin: u32, header: Header, body: &[u8]) -> Result<Rest> {
        let (map, operand) = match header.element() {
            Some(element) => (element.into(), body),
            None => self.read_type(body)?,
        };
        let verb = header.verb().ok_or_else(malformed)?;
        header.count.checked_mul(map.size()).ok_or_else(malformed)?;
        if self.check_range(self.comm.rank, header.offset, header.count, &map).is_err() {
            return self.refuse(origin, header, Refusal::OutOfRange);
        }
        // SAFETY: the elements lie in this rank's part of the window, and the order outlasts `finish`.
        let (target, operand) = unsafe {
            let target = Buffer::new(self.own().base.wrapping_offset(header.offset), header.count, &map);
            (target, Buffer::bytes(operand.as_ptr().cast_mut(), operand.len()))
        };
        match verb {
            Verb::Get => return self.answer(origin, None, &target, ()),
            Verb::Put if header.has_freight => {
                return self.after(self.receive_freight(origin, target)?, |_, _| Ok(None));
            }
            _ => {}
        }
        let stage = |is_needed| if is_needed { Staging::new(target.len()).map(Some) } else { Some(None) };
        let (Some(result), Some(freight)) = (stage(header.is_answered()), stage(header.has_freight)) else {
            return self.refuse(origin, header, Refusal::NoMemory);
        };
        let finish = move |window: &Self, operand| {
            let transfer = Transfer { verb, operand, result: result.as_ref().map(|it| it.buffer.clone()) };
            transfer.apply(&target, &map, &window.control().words().accumulating)?;
            transfer.result.map_or(Ok(None), |old| window.answer(origin, None, &old, result))
        };
        let Some(operand) = freight else { return finish(self, operand) };
        self.after(self.receive_freight(origin, operand.buffer.clone())?, move |window, len| {
            let whole = operand;
            finish(window, whole.buffer.slice(0, len))
        })
    }

    /// The type that an order describes, and what follows the description.
    fn read_type<'a>(&self, body: &'a [u8]) -> Result<(TypeMap, &'a [u8])> {
        let (len, body) = usize::read_from_prefix(body).map_err(|_| malformed())?;
        let (description, rest) = body.split_at_checked(len).ok_or_else(malformed)?;
        let mut last = self.far().last_type.borrow_mut();
        let (_, map) = match last.take() {
            Some(known) if *known.0 == *description => last.insert(known),
            _ => last.insert((description.into(), TypeMap::from_bytes(description)?)),
        };
        Ok((map.clone(), rest))
    }

    fn refuse(&self, origin: u32, header: Header, refusal: Refusal) -> Result<Rest> {
        if !header.is_answered() {
            self.far().refused.borrow_mut().entry(origin).or_insert(refusal);
        }
        let freight = match header.has_freight {
            true => self.receive_freight(origin, Buffer::EMPTY)?,
            false => Activity::Done(None),
        };
        self.after(freight, move |window, _| {
            if header.is_answered() {
                window.answer(origin, Some(refusal), &Buffer::EMPTY, ())
            } else {
                Ok(None)
            }
        })
    }

    fn receive_freight(&self, origin: u32, into: Buffer) -> Result<Activity> {
        self.far().freight.start_receive(into, Source::Rank(origin), Some(0))
    }

    /// `owner` is kept until the data has left.
    fn answer(
        &self,
        origin: u32,
        own: Option<Refusal>,
        data: &Buffer,
        owner: impl Sized + 'static,
    ) -> Result<Rest> {
        let tag = Verdict { own, earlier: self.far().refused.borrow_mut().remove(&origin) }.to_tag();
        self.after(self.comm.start_send(data, Some(origin), tag, Mode::Standard)?, move |_, _| {
            drop(owner);
            Ok(None)
        })
    }
}
