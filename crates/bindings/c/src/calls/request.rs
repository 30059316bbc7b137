//! Starting, completing, inspecting, cancelling and freeing requests.
//!
//! The wait, test and get-status families differ in two ways only: whether they block, and whether they
//! finish what they find complete. Each of "one", "all", "any" and "some" is written once over those.

use std::cell::Cell;
use std::rc::Rc;

use tutti_error::{Class, Error, Result, error};
use tutti_objects::{Activity, Awaited, Generalized, Object, Process, Request, Status, interruption};

use crate::args::{Array, Out, Requests, StatusOut, StatusesOut};
use crate::entry::{Call, error_code};
use crate::handle::Handle;
use crate::parallel;

type Slot = Cell<Handle<Request>>;
type Int = Out<i32>;

#[derive(Clone, Copy, PartialEq)]
enum Family {
    Wait,
    /// The wait within a blocking call, whose request the program never sees.
    Block,
    Test,
    GetStatus,
}

#[cold]
fn awaited(cx: &Call, slots: &[Slot]) -> Vec<Awaited> {
    let table = cx.requests.borrow();
    slots
        .iter()
        .filter_map(|slot| table.get_made(slot.get().bits())?.activity.as_ref())
        .flat_map(Activity::awaited)
        .collect()
}

#[inline(always)]
fn first_unknown(cx: &Call, slots: &[Slot]) -> Option<usize> {
    let table = cx.requests.borrow();
    slots.iter().position(|slot| table.get_made(slot.get().bits()).is_none() && !slot.get().is_null())
}

/// One call of the three families.
#[derive(Clone, Copy)]
struct Completion<'a> {
    cx: &'a Call,
    process: &'static Process,
    family: Family,
    slots: &'a [Slot],
}

impl Completion<'_> {
    /// Checks the handles, and has `work` do the call.
    #[inline(always)]
    fn run(cx: &Call, family: Family, slots: &[Slot], work: impl Fn(Completion) -> Result) -> Result {
        match first_unknown(cx, slots) {
            None => work(Completion { cx, process: cx.process()?, family, slots }),
            Some(_) => Self::run_with_shards(cx, family, slots, &work),
        }
    }

    /// The same, if some requests lie in shards. `work` gets the handles that they have once they have left those.
    #[cold]
    fn run_with_shards(
        cx: &Call,
        family: Family,
        slots: &[Slot],
        work: &dyn Fn(Completion) -> Result,
    ) -> Result {
        let general: Vec<Slot> =
            slots.iter().map(|it| cx.general(it.get()).map(Cell::new)).collect::<Result<_>>()?;
        let result = match first_unknown(cx, &general) {
            None => work(Completion { cx, process: cx.process()?, family, slots: &general }),
            Some(index) if slots.len() == 1 => Err(slots[index].get().invalid("request")),
            Some(index) => Err(slots[index].get().invalid(&format!("array_of_requests[{index}]"))),
        };
        slots
            .iter()
            .zip(general)
            .filter(|(_, it)| it.get().is_null())
            .for_each(|(slot, _)| slot.set(Handle::NULL));
        result
    }

    /// Whether a request is complete. `None` if it is null or inactive.
    #[inline(always)]
    fn is_done(self, index: usize) -> Option<bool> {
        let table = self.cx.requests.borrow();
        Some(table.get_made(self.slots[index].get().bits())?.activity.as_ref()?.is_done(self.process))
    }

    /// Whether a request is a wildcard receive that the call must not wait for, since a possible sender has died.
    #[inline(always)]
    fn is_interrupted(self, index: usize) -> bool {
        let has_any = self.process.engine().has_interruptions();
        has_any && self.owner_if_interrupted(index).is_some()
    }

    #[cold]
    fn owner_if_interrupted(self, index: usize) -> Option<Option<Rc<dyn Object>>> {
        let table = self.cx.requests.borrow();
        let request = table.get_made(self.slots[index].get().bits())?;
        request.activity.as_ref()?.is_interrupted(self.process).then(|| request.owner.clone())
    }

    /// The first such request from one on, unless a message that has come completes it.
    #[inline(always)]
    fn first_interrupted(self, from: usize) -> Option<usize> {
        let has_any = self.process.engine().has_interruptions();
        if has_any { self.find_interrupted(from) } else { None }
    }

    #[cold]
    fn find_interrupted(self, from: usize) -> Option<usize> {
        let find = || (from..self.slots.len()).find(|&index| self.is_interrupted(index));
        find().and_then(|_| (self.process.progress(), find()).1)
    }

    /// Reports on a request that stays active.
    #[cold]
    fn report_pending(self, index: usize) -> Result {
        let Some(owner) = self.owner_if_interrupted(index) else {
            return Err(error!(Pending, "the request is neither complete nor has failed"));
        };
        self.cx.raise_on(owner);
        Err(interruption(Class::ProcFailedPending))
    }

    /// Makes progress until `ready` gives a value, or only once if this call must not block.
    #[inline(always)]
    fn until<R>(self, ready: impl FnMut() -> Option<R>) -> Option<R> {
        match self.family {
            Family::Wait | Family::Block => {
                Some(self.process.wait_for(move || awaited(self.cx, self.slots), ready))
            }
            Family::Test | Family::GetStatus => self.process.test_lazily(ready),
        }
    }

    /// Reports on a request that is not pending.
    #[inline(always)]
    fn finish(self, index: usize, out: StatusOut) -> Result {
        let (slot, mut table) = (&self.slots[index], self.cx.requests.borrow_mut());
        let handle = slot.get().bits();
        let Some(request @ Request { activity: Some(_), .. }) = table.get_mut(handle) else {
            out.write_empty();
            return Ok(());
        };
        let (activity, owner) = if self.family == Family::GetStatus {
            (request.activity.clone(), request.owner.clone())
        } else if request.persistent.is_some() {
            (request.activity.take(), request.owner.clone())
        } else {
            slot.set(Handle::NULL);
            table.remove(handle).map_or((None, None), |request| (request.activity, request.owner))
        };
        drop(table);
        let status = match activity {
            Some(activity) if self.family == Family::GetStatus => activity.status(self.process),
            // Another thread's cancel may have made a complete send wait again.
            Some(activity) => activity.wait(self.process),
            None => Status::EMPTY,
        };
        out.report(status).inspect_err(|_| self.cx.raise_on(owner))
    }

    /// The fast path of a wait: finishes requests from `first` on while they are plain and have succeeded. Tells
    /// where it has stopped.
    #[inline(always)]
    fn finish_plain(self, first: usize, out: impl Fn(usize) -> StatusOut) -> usize {
        let (mut table, mut engine) = (self.cx.requests.borrow_mut(), self.process.engine());
        for (index, slot) in self.slots.iter().enumerate().skip(first) {
            match table.drop_if(slot.get().bits(), |request| request.finish_if_plain(&mut engine)) {
                Some(status) => out(index).write(&status),
                None => return index,
            }
            slot.set(Handle::NULL);
        }
        self.slots.len()
    }

    /// Reports on requests that are not pending, in the statuses from `first` on. `MPI_ERROR` is written only if one of
    /// them has failed.
    #[inline(always)]
    fn finish_each(
        self,
        indices: impl Iterator<Item = usize>,
        statuses: StatusesOut,
        first: usize,
    ) -> Result {
        self.report_each(indices, statuses, first, Self::finish)
    }

    /// The same where some are pending, since one is interrupted. Only those that are complete end.
    #[cold]
    fn finish_some(
        self,
        indices: &mut dyn Iterator<Item = usize>,
        statuses: StatusesOut,
        first: usize,
    ) -> Result {
        self.report_each(indices, statuses, first, |this, index, out| match this.is_done(index) {
            Some(false) => this.report_pending(index),
            _ => this.finish(index, out),
        })
    }

    #[inline(always)]
    fn report_each(
        self,
        indices: impl Iterator<Item = usize>,
        statuses: StatusesOut,
        first: usize,
        report: impl Fn(Self, usize, StatusOut) -> Result,
    ) -> Result {
        let mut first_error: Option<Error> = None;
        for (place, index) in (first..).zip(indices) {
            let result = report(self, index, statuses.at(place));
            if let (Err(cause), None) = (&result, &first_error) {
                statuses.write_successes(place);
                first_error = Some(error!(InStatus, "request {} failed: {cause}", { index }));
            }
            if first_error.is_some() {
                statuses
                    .at(place)
                    .write_error(result.as_ref().map_or_else(error_code, |()| abi::MPI_SUCCESS));
            }
        }
        first_error.map_or(Ok(()), Err)
    }

    #[inline(always)]
    fn one(self, flag: Option<Int>, status: StatusOut) -> Result {
        let found = self.until(|| match self.is_done(0) {
            Some(false) => self.first_interrupted(0).map(|_| false),
            _ => Some(true),
        });
        let done = found == Some(true);
        flag.map(|flag| flag.set(done)).transpose()?;
        match (found, self.family) {
            // Its wait withdraws the receive.
            (Some(false), Family::Block) => return self.finish(0, status),
            (Some(false), _) => return self.report_pending(0),
            _ => {}
        }
        let is_over = !done || self.family != Family::GetStatus && self.finish_plain(0, |_| status) == 1;
        if is_over { Ok(()) } else { self.finish(0, status) }
    }

    #[inline(always)]
    fn all(self, flag: Option<Int>, statuses: StatusesOut) -> Result {
        if self.process.is_simulated && self.family == Family::Wait {
            await_all_virtually(self.cx, self.process, self.slots);
        }
        // Until this call returns, another thread may still cancel a send that is complete.
        let finishes_early = self.family == Family::Wait && !self.process.has_granted_threads();
        let (mut finishd, mut next, count) = (0, 0, self.slots.len());
        let done = self.until(|| {
            if finishes_early && finishd == next {
                finishd = self.finish_plain(finishd, |index| statuses.at(index));
                next = finishd;
            }
            while next < count && self.is_done(next) != Some(false) {
                next += 1;
            }
            if next == count { Some(true) } else { self.first_interrupted(next).map(|_| false) }
        });
        flag.map(|flag| flag.set(done == Some(true))).transpose()?;
        match done {
            Some(true) => self.finish_each(finishd..count, statuses, finishd),
            Some(false) => self.finish_some(&mut (finishd..count), statuses, finishd),
            None => Ok(()),
        }
    }

    /// The first complete request or else the first interrupted one, or `Some(None)` if none is active, or `None` if some are pending.
    fn first_done(self) -> Option<Option<usize>> {
        let mut any_active = false;
        for index in 0..self.slots.len() {
            match self.is_done(index) {
                Some(true) => return Some(Some(index)),
                Some(false) => any_active = true,
                None => {}
            }
        }
        if any_active { self.first_interrupted(0).map(Some) } else { Some(None) }
    }

    fn any(self, index: Int, flag: Option<Int>, status: StatusOut) -> Result {
        let found = self.until(|| self.first_done());
        let is_interrupted = found.flatten().is_some_and(|index| self.is_interrupted(index));
        flag.map(|flag| flag.set(found.is_some() && !is_interrupted)).transpose()?;
        index.set(found.flatten().map_or(abi::MPI_UNDEFINED, |index| index as i32))?;
        match found {
            Some(Some(index)) if is_interrupted => return self.report_pending(index),
            Some(Some(index)) => return self.finish(index, status),
            Some(None) => status.write_empty(),
            None => {}
        }
        Ok(())
    }

    fn some(self, outcount: Int, indices: Array<i32>, statuses: StatusesOut) -> Result {
        // Progress comes first, so that a request which is always ready cannot starve the others.
        self.process.progress();
        let first = match self.until(|| self.first_done()) {
            Some(Some(first)) => first,
            Some(None) => return outcount.set(abi::MPI_UNDEFINED),
            None => return outcount.set(0),
        };
        let is_due = |&index: &usize| self.is_done(index) == Some(true) || self.is_interrupted(index);
        let done: Vec<usize> = (first..self.slots.len()).filter(is_due).collect();
        indices.fill(done.iter().map(|&index| index as i32))?;
        outcount.set(done.len() as i32)?;
        match done.iter().any(|&index| self.is_interrupted(index)) {
            true => self.finish_some(&mut done.into_iter(), statuses, 0),
            false => self.finish_each(done.into_iter(), statuses, 0),
        }
    }
}

/// Spares a simulated rank being woken for each request.
#[cold]
fn await_all_virtually(cx: &Call, process: &Process, slots: &[Slot]) {
    let op = |slot: &Slot| cx.requests.borrow().get_made(slot.get().bits())?.activity.as_ref()?.op();
    process.await_all_virtually(slots.iter().filter_map(op).collect());
}

#[inline(always)]
pub fn wait(cx: &Call, request: Array<Handle<Request>>, status: StatusOut) -> Result {
    Completion::run(
        cx,
        Family::Wait,
        request.cells(1)?,
        #[inline(always)]
        |it| it.one(None, status),
    )
}

/// Waits for the one request in a slice, which a blocking call has made.
pub fn wait_for(cx: &Call, slot: &[Slot], status: StatusOut) -> Result {
    Completion::run(cx, Family::Block, slot, |it| it.one(None, status))
}

pub fn test(cx: &Call, request: Array<Handle<Request>>, flag: Int, status: StatusOut) -> Result {
    Completion::run(
        cx,
        Family::Test,
        request.cells(1)?,
        #[inline(always)]
        |it| it.one(Some(flag), status),
    )
}

pub fn request_get_status(cx: &Call, request: Handle<Request>, flag: Int, status: StatusOut) -> Result {
    Completion::run(cx, Family::GetStatus, &[request.into()], |it| it.one(Some(flag), status))
}

/// MPICH and Open MPI write `MPI_ERROR` here after a success too, and programs read it.
pub fn waitall(cx: &Call, requests: Requests, statuses: StatusesOut) -> Result {
    let count = requests.count;
    Completion::run(
        cx,
        Family::Wait,
        requests.cells()?,
        #[inline(always)]
        |it| it.all(None, statuses),
    )?;
    statuses.write_successes(count);
    Ok(())
}

pub fn testall(cx: &Call, requests: Requests, flag: Int, statuses: StatusesOut) -> Result {
    Completion::run(
        cx,
        Family::Test,
        requests.cells()?,
        #[inline(always)]
        |it| it.all(Some(flag), statuses),
    )
}

pub fn request_get_status_all(cx: &Call, requests: Requests, flag: Int, statuses: StatusesOut) -> Result {
    Completion::run(cx, Family::GetStatus, requests.cells()?, |it| it.all(Some(flag), statuses))
}

pub fn waitany(cx: &Call, requests: Requests, index: Int, status: StatusOut) -> Result {
    Completion::run(cx, Family::Wait, requests.cells()?, |it| it.any(index, None, status))
}

pub fn testany(cx: &Call, requests: Requests, index: Int, flag: Int, status: StatusOut) -> Result {
    Completion::run(cx, Family::Test, requests.cells()?, |it| it.any(index, Some(flag), status))
}

pub fn request_get_status_any(
    cx: &Call,
    requests: Requests,
    index: Int,
    flag: Int,
    status: StatusOut,
) -> Result {
    Completion::run(cx, Family::GetStatus, requests.cells()?, |it| it.any(index, Some(flag), status))
}

pub fn waitsome(
    cx: &Call,
    requests: Requests,
    outcount: Int,
    indices: Array<i32>,
    statuses: StatusesOut,
) -> Result {
    Completion::run(cx, Family::Wait, requests.cells()?, |it| it.some(outcount, indices, statuses))
}

pub fn testsome(
    cx: &Call,
    requests: Requests,
    outcount: Int,
    indices: Array<i32>,
    statuses: StatusesOut,
) -> Result {
    Completion::run(cx, Family::Test, requests.cells()?, |it| it.some(outcount, indices, statuses))
}

pub fn request_get_status_some(
    cx: &Call,
    requests: Requests,
    outcount: Int,
    indices: Array<i32>,
    statuses: StatusesOut,
) -> Result {
    Completion::run(cx, Family::GetStatus, requests.cells()?, |it| it.some(outcount, indices, statuses))
}

impl Call {
    /// Lends a request, and raises any error on its owner. `change` must neither wait nor call a user's code.
    pub fn with_request<R>(
        &self,
        handle: Handle<Request>,
        change: impl FnOnce(&mut Request) -> Result<R>,
    ) -> Result<R> {
        let (general, mut table) = (self.general(handle)?, self.requests.borrow_mut());
        let request = table.get_mut(general.bits()).ok_or_else(|| handle.invalid("request"))?;
        self.raise_on(request.owner.clone());
        change(request)
    }

    /// Ends a handle, and leaves its operation to go on alone.
    pub fn discard_request(&self, handle: Handle<Request>) -> Result {
        crate::fast_path::READINESS.remove(handle.bits());
        let handle = self.general(handle)?;
        let request = self.requests.borrow_mut().remove(handle.bits());
        request.and_then(|request| request.activity).map_or(Ok(()), |it| it.abandon(self.process()?))
    }
}

pub fn start(cx: &Call, request: Out<Handle<Request>>) -> Result {
    start_each(cx, &[request.get().into()])
}

#[inline(always)]
pub fn start_each(cx: &Call, slots: &[Slot]) -> Result {
    let mut unstarted = slots.iter().filter(|it| !parallel::is_on() || cx.start_in_shard(it.get()).is_none());
    unstarted.try_for_each(|request| cx.with_request(request.get(), Request::start))
}

pub fn startall(cx: &Call, requests: Requests) -> Result {
    start_each(cx, requests.cells()?)
}

pub fn cancel(cx: &Call, request: Out<Handle<Request>>) -> Result {
    let process = cx.process()?;
    let task = cx.with_request(request.get(), |request| match &mut request.activity {
        Some(Activity::Task(task)) => Ok(Some(task.clone())),
        Some(activity) => activity.cancel(process).map(|()| None),
        None => Err(error!(Request, "the request is not active")),
    })?;
    task.map_or(Ok(()), |task| task.cancel())
}

pub fn request_free(cx: &Call, request: Out<Handle<Request>>) -> Result {
    let handle = request.get();
    let is_deferred = cx.with_request(handle, |it| Ok(it.task().is_some_and(Generalized::put_off_free)))?;
    request.set(Handle::NULL)?;
    if is_deferred { Ok(()) } else { cx.discard_request(handle) }
}
