//! Requests whose operation works on a copy of the user's data.

use std::any::Any;
use std::mem;
use std::rc::Rc;

use tutti_error::Result;
use tutti_objects::{Activity, Awaited, Persistent, Process, Request, Status, Task};

/// A copy of the user's data. Its methods run under the lock, and may be called any number of times.
pub trait Staging {
    /// Brings the copy up to date.
    fn copy_in(&self);

    /// Gives the user what has been written to the copy so far.
    fn copy_out(&self);
}

/// An activity or a persistent operation, with the copy that it works on.
struct Staged<T> {
    inner: T,
    staging: Rc<dyn Staging>,
    process: &'static Process,
}

type StagedPersistent = Staged<Rc<dyn Persistent>>;

fn staged(inner: Activity, staging: Rc<dyn Staging>, process: &'static Process) -> Activity {
    Activity::Task(Rc::new(Staged { inner, staging, process }))
}

/// From now on each start copies in, and each call that finds the request complete copies out.
pub fn stage(request: &mut Request, staging: Rc<dyn Staging>, process: &'static Process) {
    request.activity = request.activity.take().map(|inner| staged(inner, staging.clone(), process));
    request.persistent =
        request.persistent.take().map(|inner| Rc::new(Staged { inner, staging, process }) as _);
}

/// Whether a request is active, and works on a copy.
pub fn is_staged(request: &Request) -> bool {
    request.task::<Staged<Activity>>().is_some()
}

type WithStaging<T> = (Rc<T>, Option<Rc<dyn Staging>>);

/// As [`Request::persistent_as`], for a request that may have been staged once. Gives its copy too.
pub fn persistent_as<T: Persistent>(request: &Request) -> Option<WithStaging<T>> {
    let Some(staged) = request.persistent_as::<StagedPersistent>() else {
        return Some((request.persistent_as()?, None));
    };
    Some(((staged.inner.clone() as Rc<dyn Any>).downcast().ok()?, Some(staged.staging.clone())))
}

impl Persistent for StagedPersistent {
    fn start(self: Rc<Self>) -> Result<Activity> {
        self.staging.copy_in();
        Ok(staged(self.inner.clone().start()?, self.staging.clone(), self.process))
    }
}

impl Task for Staged<Activity> {
    fn is_done(&self) -> bool {
        self.inner.is_done(self.process)
    }

    fn awaited(&self) -> Vec<Awaited> {
        self.inner.awaited()
    }

    fn status(&self) -> Status {
        self.staging.copy_out();
        self.inner.status(self.process)
    }

    fn finish(&self) -> Status {
        self.staging.copy_out();
        self.inner.clone().finish(self.process)
    }

    fn cancel(&self) -> Result {
        self.inner.clone().cancel(self.process)
    }

    /// The standard forbids this for the kinds of request that are staged, so it only has to be safe.
    fn abandon(&self) -> Result {
        if !self.is_done() {
            mem::forget(self.staging.clone());
        }
        self.inner.clone().abandon(self.process)
    }
}
