//! Sending orders, and waiting for their completion.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::rc::Rc;

use smallvec::SmallVec;
use tutti_datatype::{Buffer, Predefined, TypeMap};
use tutti_engine::{Envelope, Mode};
use tutti_error::{Error, Result, error};
use tutti_objects::{Activity, Field, Process, Source, Status, Task};
use zerocopy::IntoBytes;

use super::Post;
use super::agent::ORDERS;
use super::order::{Header, Kind, LONGEST, Refusal, Verdict};
use crate::signal::Signal;
use crate::{Transfer, Window};

/// An operand up to this long is copied into its order.
const SHORT: usize = 4096;

/// With more sends and answers than this outstanding at one target, an origin waits for it to catch up.
const OUTSTANDING: usize = 4096;

/// How far an operation must have got.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Completion {
    /// The origin's buffers are free.
    Local,
    /// The target's memory has changed, too.
    Remote,
}

/// Where the failure of a request's own operation goes. Any other waits for a flush.
pub type Claim = Rc<OnceCell<Error>>;

fn refused(rank: u32, refusal: Refusal) -> Error {
    match refusal {
        Refusal::OutOfRange => {
            error!(RmaRange, "rank {rank} refused an access to memory that it has not attached")
        }
        Refusal::NoMemory => error!(NoMem, "rank {rank} refused an access that it has no memory to stage"),
    }
}

/// What an origin has outstanding at one target.
#[derive(Default)]
pub struct Link {
    /// The sends and the answers, oldest first.
    pending: VecDeque<(Activity, Option<Claim>)>,
    /// How many have left `pending`.
    retired: u64,
    /// Whether a transfer has gone since the last order that is answered.
    unconfirmed: bool,
    /// The first failure that no call has reported yet.
    error: Option<Error>,
}

impl Link {
    pub fn is_settled(&self) -> bool {
        self.pending.is_empty() && !self.unconfirmed && self.error.is_none()
    }

    /// Has the next flush ask the target in any case.
    pub fn doubt(&mut self) {
        self.unconfirmed = true;
    }

    /// What `retired` will be when all that is pending now has ended.
    fn mark(&self) -> u64 {
        self.retired + self.pending.len() as u64
    }

    fn retire(&mut self, process: &Process, rank: u32) {
        while let Some((activity, claim)) =
            self.pending.pop_front_if(|(activity, _)| activity.is_done(process))
        {
            let status = activity.finish(process);
            let verdict = Verdict::from_tag(if let Field::Value(tag) = status.tag { tag as u32 } else { 0 });
            if let Some(earlier) = verdict.earlier {
                self.error.get_or_insert_with(|| refused(rank, earlier));
            }
            if let Some(own) = status.error.or_else(|| verdict.own.map(|own| refused(rank, own))) {
                match claim {
                    Some(claim) => _ = claim.set(own),
                    None => _ = self.error.get_or_insert(own),
                }
            }
            self.retired += 1;
        }
    }
}

impl Post {
    fn with_link<R>(&self, rank: u32, work: impl FnOnce(&mut Link) -> R) -> R {
        work(self.links.borrow_mut().entry(rank).or_default())
    }

    fn has_reached(&self, rank: u32, mark: u64) -> bool {
        self.with_link(rank, |link| {
            link.retire(self.freight.process, rank);
            link.retired >= mark
        })
    }
}

/// How to name a target's elements most briefly.
fn simplify(offset: isize, count: usize, map: &TypeMap) -> (isize, usize, Option<Predefined>) {
    match map.uniform().unwrap_or(Predefined::Byte) {
        _ if map.as_predefined().is_some() => (offset, count, map.as_predefined()),
        element if map.is_contiguous(count) && TypeMap::from(element).is_contiguous(2) => {
            (offset.wrapping_add(map.true_lb()), count * map.size() / element.size(), Some(element))
        }
        _ => (offset, count, None),
    }
}

/// Bytes as a buffer for a call that copies them.
fn lend(bytes: &[u8]) -> Buffer {
    // SAFETY: the callers only have it read, and drop it before the borrow ends.
    unsafe { Buffer::bytes(bytes.as_ptr().cast_mut(), bytes.len()) }
}

impl Window {
    fn send_order(&self, rank: u32, order: &[u8]) -> Activity {
        let envelope =
            Envelope { context: ORDERS, source: self.comm.rank, tag: self.targets[rank as usize].id };
        Activity::Send(self.comm.process.engine().send_copy(
            self.comm.group.peer(rank),
            envelope,
            &lend(order),
        ))
    }

    pub(crate) fn send_signal(&self, rank: u32, signal: Signal) {
        let sent = self.send_order(rank, Header::signal(signal).as_bytes());
        self.far().with_link(rank, |link| self.track(link, rank, None, sent));
    }

    fn track(&self, link: &mut Link, rank: u32, claim: Option<&Claim>, activity: Activity) {
        link.pending.push_back((activity, claim.cloned()));
        link.retire(self.comm.process, rank);
    }

    fn expect_answer(&self, link: &mut Link, rank: u32, claim: Option<&Claim>, result: Buffer) -> Result {
        link.pending.push_back((self.comm.start_receive(result, Source::Rank(rank), None)?, claim.cloned()));
        link.unconfirmed = false;
        Ok(())
    }

    /// Issues a transfer that has been checked.
    pub(crate) fn send_transfer(
        &self,
        rank: u32,
        claim: Option<&Claim>,
        transfer: &Transfer,
        offset: isize,
        count: usize,
        map: &TypeMap,
    ) -> Result {
        let (post, Transfer { verb, operand, result }) = (self.far(), transfer);
        let (offset, count, element) = simplify(offset, count, map);
        let mut header = Header::transfer(*verb, result.is_some(), offset, count, element);
        header.has_freight = operand.len() > SHORT;
        let mut order = SmallVec::<[u8; 256]>::from_slice(header.as_bytes());
        if element.is_none() {
            let description = map.to_bytes();
            order.extend_from_slice(description.len().as_bytes());
            order.extend_from_slice(&description);
        }
        if !header.has_freight && !operand.is_empty() {
            let start = order.len();
            order.resize(start + operand.len(), 0);
            // SAFETY: the room has just been made.
            unsafe { operand.pack(0, operand.len(), order[start..].as_mut_ptr()) };
        }
        let backlog = post.with_link(rank, |link| {
            let mut track = |activity| self.track(link, rank, claim, activity);
            if order.len() <= LONGEST {
                let sent = self.send_order(rank, &order);
                if self.comm.process.is_simulated && !header.has_freight && result.is_none() {
                    self.comm.process.with_simulated_network(|network| network.make_quiet());
                }
                track(sent);
            } else {
                track(self.send_order(rank, header.long(order.len()).as_bytes()));
                track(post.freight.start_send_copy(&lend(&order), Some(rank), 0)?);
            }
            if header.has_freight {
                track(post.freight.start_send(operand, Some(rank), 0, Mode::Standard)?);
            }
            link.unconfirmed = true;
            result.clone().map_or(Ok(()), |result| self.expect_answer(link, rank, claim, result))?;
            Ok((link.pending.len() > OUTSTANDING).then(|| link.mark() - OUTSTANDING as u64 / 2))
        })?;
        if let Some(mark) = backlog {
            self.comm.process.wait_until(|| post.has_reached(rank, mark));
        }
        Ok(())
    }

    /// Completes what has been issued to these ranks so far, and reports what went wrong there.
    #[inline(never)]
    pub(crate) fn complete_far(&self, post: &Post, ranks: &[u32], completion: Completion) -> Result {
        let ask = |&rank: &u32| {
            post.with_link(rank, |link| {
                if completion == Completion::Remote && link.unconfirmed {
                    self.track(link, rank, None, self.send_order(rank, Header::new(Kind::Flush).as_bytes()));
                    self.expect_answer(link, rank, None, Buffer::EMPTY)?;
                }
                Ok((rank, link.mark()))
            })
        };
        let far = ranks.iter().filter(|&&rank| rank != self.comm.rank);
        let mut failure = None;
        for (rank, mark) in far.map(ask).collect::<Result<SmallVec<[_; 4]>>>()? {
            self.comm.process.wait_until(|| post.has_reached(rank, mark));
            failure = failure.or(post.with_link(rank, |link| link.error.take()));
        }
        failure.map_or(Ok(()), Err)
    }

    /// The local completion of what has been issued to a rank so far, unless that has come and all is well.
    pub(crate) fn outstanding(self: &Rc<Self>, rank: u32, claim: Claim) -> Option<Activity> {
        let is_open = |link: &&Link| !link.pending.is_empty() || claim.get().is_some();
        let mark = self.far().links.borrow().get(&rank).filter(is_open)?.mark();
        Some(Activity::Task(Rc::new(Outstanding { window: self.clone(), rank, mark, claim })))
    }
}

struct Outstanding {
    window: Rc<Window>,
    rank: u32,
    mark: u64,
    claim: Claim,
}

impl Task for Outstanding {
    fn is_done(&self) -> bool {
        self.window.far().has_reached(self.rank, self.mark)
    }

    fn status(&self) -> Status {
        Status { error: self.claim.get().cloned(), ..Status::EMPTY }
    }
}
