//! A thread for jobs that block in the kernel, such as a file's nonblocking accesses.
//!
//! It never takes the library's lock, so a program with one thread keeps its cheap one.

use std::cell::{Cell, RefCell};
use std::io;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;

use tutti_sys::thread;
use tutti_transport::{Doorbell, Transport};

use crate::{Awaited, NeedKind, Process, lock};

thread_local!(static IS_WORKER: Cell<bool> = const { Cell::new(false) });

/// Makes a call that may block. Any thread but a [`Worker`]'s holds the library's lock, and releases it meanwhile.
pub fn blocking<R>(call: impl FnOnce() -> R + Send) -> R {
    if IS_WORKER.get() { call() } else { lock::unlocked(call) }
}

type Job = Box<dyn FnOnce() + Send>;

/// Runs jobs in the order in which they come. Its thread starts with the first.
pub struct Worker {
    process: &'static Process,
    thread_name: &'static str,
    thread: RefCell<Option<(Sender<Job>, JoinHandle<()>)>>,
}

impl Worker {
    /// One that has no thread yet.
    pub fn new(process: &'static Process, thread_name: &'static str) -> Self {
        Self { process, thread_name, thread: RefCell::default() }
    }

    /// Starts a job. The caller runs it itself if no thread can be had, and in a simulation, where only the
    /// caller's time counts.
    pub fn submit<R: Send + 'static>(&self, job: impl FnOnce() -> R + Send + 'static) -> Submitted<R> {
        let (doorbell, (done, result)) =
            (self.process.engine().transport().doorbell(), mpsc::sync_channel(1));
        let job: Job = Box::new(move || {
            _ = done.send(job());
            doorbell.ring();
        });
        self.process.deadlock.outside.update(|count| count + 1);
        let mut disk_accesses = 0;
        match (!self.process.is_simulated).then(|| self.queue()) {
            Some(Ok(queue)) => queue.send(job).expect("the thread runs until it is stopped"),
            Some(Err(_)) => job(),
            None => disk_accesses = self.process.simulate_job(job),
        }
        Submitted { process: self.process, result, disk_accesses }
    }

    fn queue(&self) -> io::Result<Sender<Job>> {
        if let Some((queue, _)) = &*self.thread.borrow() {
            return Ok(queue.clone());
        }
        let (queue, jobs) = mpsc::channel::<Job>();
        let thread = thread::spawn(self.thread_name, move || {
            IS_WORKER.set(true);
            jobs.into_iter().for_each(|job| job());
        })?;
        self.thread.replace(Some((queue.clone(), thread)));
        Ok(queue)
    }

    /// Waits for the jobs, and ends the thread.
    pub fn stop(&self) {
        if let Some((queue, thread)) = self.thread.take() {
            drop(queue);
            _ = lock::unlocked(|| thread.join());
        }
    }
}

impl Process {
    /// Makes progress while a thread of its own waits in the kernel for another job.
    pub(crate) fn wait_in_thread<R: Send + 'static>(
        &'static self,
        work: impl FnOnce() -> io::Result<R> + Send + 'static,
    ) -> io::Result<R> {
        if self.is_simulated {
            return work();
        }
        let worker = Worker::new(self, "tutti-wait");
        let job = worker.queue().map(|_| worker.submit(work))?;
        let result = self.wait_for(|| Awaited::plain(NeedKind::Connection), || job.take());
        worker.stop();
        result
    }
}

/// A job whose result has not been taken. While there is one, no wait of this process is a deadlock.
pub struct Submitted<R> {
    process: &'static Process,
    result: Receiver<R>,
    /// In a simulation, how many accesses to disks must have ended before there is a result.
    disk_accesses: u64,
}

impl<R> Submitted<R> {
    /// The result, once. A waiting call is woken when it is there.
    pub fn take(&self) -> Option<R> {
        let is_due = self.disk_accesses == 0 || self.process.disk_accesses().1 >= self.disk_accesses;
        is_due.then(|| self.result.try_recv().ok())?
    }
}

impl<R> Drop for Submitted<R> {
    fn drop(&mut self) {
        self.process.deadlock.outside.update(|count| count - 1);
        self.process.deadlock.local_events.update(|count| count + 1);
    }
}
