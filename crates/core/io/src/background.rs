//! Runs a file's accesses that are under way, one after the other, inside any MPI call that waits or tests.
//!
//! Each is an `async` function, so the blocking, nonblocking and split forms are one text. There is no
//! runtime and nothing wakes a future: it is polled whenever the engine has been.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use tutti_coll::Collective;
use tutti_error::Result;
use tutti_objects::{Activity, Comm, Process, Series, Service, buffer_of};
use zerocopy::{FromBytes, IntoBytes};

pub struct Background {
    process: &'static Process,
    queue: RefCell<VecDeque<Pin<Box<dyn Future<Output = ()>>>>>,
    /// Whether the first has been taken out to be polled, during which it may release the lock.
    is_busy: Cell<bool>,
}

impl Background {
    pub fn new(process: &'static Process) -> Rc<Self> {
        Rc::new(Self { process, queue: RefCell::default(), is_busy: Cell::new(false) })
    }

    fn is_idle(&self) -> bool {
        !self.is_busy.get() && self.queue.borrow().is_empty()
    }

    /// Adds work, and does as much as needs no other process.
    pub fn start(self: &Rc<Self>, work: impl Future<Output = ()> + 'static) {
        if self.is_idle() {
            self.process.add_service(self.clone());
        }
        self.queue.borrow_mut().push_back(Box::pin(work));
        self.serve();
    }

    /// Waits for all work.
    pub fn drain(&self) {
        self.process.wait_until(|| self.is_idle());
    }
}

impl Service for Background {
    fn serve(&self) -> bool {
        if self.is_busy.replace(true) {
            return false;
        }
        let (next, mut has_finished) = (|| self.queue.borrow_mut().pop_front(), false);
        while let Some(mut work) = next() {
            if work.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
                self.queue.borrow_mut().push_front(work);
                break;
            }
            has_finished = true;
            self.process.wake_threads();
        }
        self.is_busy.set(false);
        if self.is_idle() {
            self.process.remove_service(self);
        }
        has_finished
    }
}

/// Waits until `ready` gives a value.
pub async fn until<T>(mut ready: impl FnMut() -> Option<T>) -> T {
    poll_fn(|_| ready().map_or(Poll::Pending, Poll::Ready)).await
}

/// Waits for all of them even if one fails, as they use memory that the caller is about to free.
pub async fn finish(process: &Process, activities: impl IntoIterator<Item = Activity>) -> Result {
    let mut failure = None;
    for activity in activities {
        until(|| activity.is_done(process).then_some(())).await;
        failure = failure.or(activity.finish(process).error);
    }
    failure.map_or(Ok(()), Err)
}

/// Every rank's value.
pub async fn allgather<T: IntoBytes + FromBytes>(comm: &Comm, mut value: T) -> Result<Vec<T>> {
    let mut all: Vec<T> = (0..comm.size()).map(|_| T::new_zeroed()).collect();
    let collective = Collective::Allgather { send: size_of::<T>(), receive: size_of::<T>(), in_place: false };
    // SAFETY: both are kept until the collective has finished.
    let [send, receive] = unsafe { [buffer_of(&mut value), buffer_of(&mut all[..])] };
    let schedule =
        comm.collectives.schedule(&collective, [send].into(), [receive].into(), None, Series::Immediate);
    finish(comm.process, [comm.process.start(&schedule)]).await.map(|()| all)
}
