//! Reading and writing. The standard's functions differ in four independent choices, each made here once.

use std::cell::{Cell, OnceCell};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use tutti_error::{Result, ensure, error};
use tutti_objects::{Activity, Status, Submitted, Task, Worker};

use crate::background::until;
use crate::collective::CollectiveAccess;
use crate::datarep::Staged;
use crate::independent::{self, Exclusion, Rules};
use crate::region::FileRegion;
use crate::shared_state::{SharedState, has_ticket};
use crate::storage::Storage;
use crate::{Data, File, View, offload};

/// Which way the data goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs)]
pub enum Direction {
    Read,
    Write,
}

/// Where in the view an access starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    /// At an offset.
    Explicit(i64),
    /// At this process's pointer.
    Individual,
    /// At the shared pointer; if the access is collective, after the data of all lower ranks.
    Shared,
}

/// Whether one rank calls, or all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs)]
pub enum Coordination {
    Independent,
    Collective,
}

/// Three of the choices. The fourth is between [`File::access`], [`File::start`] and [`File::begin`].
#[derive(Clone, Copy)]
pub struct Access {
    /// Read or write.
    pub direction: Direction,
    /// Where.
    pub position: Position,
    /// Who.
    pub coordination: Coordination,
}

impl Access {
    fn is_collective(self) -> bool {
        self.coordination == Coordination::Collective
    }
}

/// One process's part of an access, checked and placed.
pub(crate) struct FileTransfer {
    pub storage: Arc<Storage>,
    pub view: Rc<View>,
    pub direction: Direction,
    pub region: FileRegion,
    pub staged: Staged,
    pub rules: Rules,
    shared: Rc<SharedState>,
    /// The etypes of the view that it covers.
    offsets: Range<u64>,
}

impl FileTransfer {
    /// Converts what has been read. Turns the bytes moved in the file into those in the user's memory.
    pub fn finish(&self, moved: Result<usize>) -> Result<usize> {
        self.staged.finish(moved?)
    }

    /// Does it with no help from other ranks.
    fn independently(&self, rules: Rules) -> Result<usize> {
        let transfer = || {
            independent::transfer(&self.storage, rules, self.direction, &self.region, self.staged.buffer())
        };
        if rules.atomic == Some(Exclusion::Mutex) { self.shared.exclusively(transfer) } else { transfer() }
    }

    /// Starts it with no help from other ranks: on the worker, if there is one and that pays.
    pub fn start_independently(&self, worker: Option<&Worker>) -> TransferState {
        let Range { start, end } = self.region.span();
        match (worker, self.rules.atomic) {
            (_, Some(Exclusion::Mutex)) => TransferState::AwaitsMutex,
            (None, _) => TransferState::Done(self.independently(self.rules)),
            (Some(_), atomic) if start == end || atomic.is_none() && self.storage.is_quick(end - start) => {
                TransferState::Done(self.independently(Rules { must_return: true, ..self.rules }))
            }
            (Some(worker), _) => offload::submit(self, worker)
                .map_or_else(|error| TransferState::Done(Err(error)), TransferState::Submitted),
        }
    }
}

/// How far a transfer has come that one rank does alone.
pub(crate) enum TransferState {
    Done(Result<usize>),
    Submitted(Submitted<Result<usize>>),
    /// Only an MPI call can take and release the mutex, so the worker is of no use.
    AwaitsMutex,
}

impl TransferState {
    /// Gives the bytes moved.
    pub async fn result(self, transfer: &FileTransfer) -> Result<usize> {
        match self {
            Self::Done(moved) => moved,
            Self::Submitted(job) => until(|| job.take()).await,
            Self::AwaitsMutex => {
                until(|| (!has_ticket()).then_some(())).await;
                transfer.independently(transfer.rules)
            }
        }
    }
}

fn status_of(result: Result<usize>) -> Status {
    Status { len: *result.as_ref().unwrap_or(&0), error: result.err(), ..Status::EMPTY }
}

impl File {
    /// A blocking access. `data` may be an error, which a collective call must let all ranks know of.
    pub fn access(self: &Rc<Self>, access: Access, data: Result<Data>) -> Status {
        // A stream takes bytes in the order of time.
        if self.rules.get().is_stream {
            self.independents.drain();
        }
        let transfer = self.prepare(access, data);
        let offsets = transfer.as_ref().ok().map(|transfer| transfer.offsets.clone());
        let status = if access.is_collective() {
            let started = self.launch(access, transfer, None);
            self.collectives.drain();
            started.map_or_else(|error| status_of(Err(error)), |activity| activity.finish(self.comm.process))
        } else {
            status_of(transfer.and_then(|transfer| transfer.finish(transfer.independently(transfer.rules))))
        };
        // A failure counts no data, so the pointer goes back, unless another thread has moved it on.
        if status.error.is_some()
            && access.position == Position::Individual
            && let Some(offsets) = offsets.filter(|offsets| offsets.end == self.position.get())
        {
            self.position.set(offsets.start);
        }
        status
    }

    /// A nonblocking access. Wrong arguments fail at once; what the file system refuses, at completion.
    pub fn start(self: &Rc<Self>, access: Access, data: Result<Data>) -> Result<Activity> {
        self.launch(access, self.prepare(access, data), Some(self.worker.clone()))
    }

    fn launch(
        self: &Rc<Self>,
        access: Access,
        transfer: Result<FileTransfer>,
        worker: Option<Rc<Worker>>,
    ) -> Result<Activity> {
        let task =
            Rc::new(Pending { file: self.clone(), status: OnceCell::new(), is_abandoned: Cell::new(false) });
        if access.is_collective() {
            let bad_arguments = transfer.as_ref().err().cloned();
            let (comm, storage, task) = (self.exchange.clone(), self.storage()?, task.clone());
            let (rules, hints) = (self.rules.get(), self.hints.get());
            let collective =
                CollectiveAccess { comm, storage, direction: access.direction, rules, hints, worker };
            self.collectives.start(async move { task.complete(collective.run(transfer).await) });
            bad_arguments.map_or(Ok(()), Err)?;
        } else {
            let (transfer, task) = (transfer?, task.clone());
            match transfer.start_independently(worker.as_deref()) {
                TransferState::Done(moved) => task.complete(transfer.finish(moved)),
                state => self
                    .independents
                    .start(async move { task.complete(transfer.finish(state.result(&transfer).await)) }),
            }
        }
        Ok(Activity::Task(task))
    }

    /// The first half of a split collective access.
    pub fn begin(self: &Rc<Self>, access: Access, data: Result<Data>) -> Result {
        let data = match *self.split.borrow() {
            Some(_) => {
                Err(error!(Io, "a split collective access has begun on this file, and must end first"))
            }
            None => data,
        };
        self.split.replace(Some(self.start(access, data)?));
        Ok(())
    }

    /// The second half.
    pub fn end(&self) -> Result<Status> {
        let activity = self
            .split
            .take()
            .ok_or_else(|| error!(Io, "no split collective access has begun on this file"))?;
        Ok(activity.wait(self.comm.process))
    }

    /// Checks and converts the data, and moves the pointer past it.
    fn prepare(&self, access: Access, data: Result<Data>) -> Result<FileTransfer> {
        let (Access { direction, position, .. }, view) = (access, self.view());
        let checked = data.and_then(|data| self.stage(access, &view, data));
        let offset = match (position, checked.as_ref().map(|&(_, etypes)| etypes)) {
            (Position::Shared, etypes) if access.is_collective() => {
                self.claim_in_order(etypes.unwrap_or(0))?
            }
            (_, Err(error)) => return Err(error.clone()),
            (Position::Shared, Ok(etypes)) => self.shared.advance(etypes)?,
            (Position::Individual, _) => self.position.get(),
            (Position::Explicit(offset), _) => {
                offset.try_into().map_err(|_| error!(Arg, "offset is {offset}, but must be 0 or more"))?
            }
        };
        let ((staged, etypes), tiling) = (checked?, view.tiling()?);
        let region = tiling.region(offset, if tiling.is_empty() { 0 } else { staged.buffer().len() })?;
        let offsets = offset..offset + etypes;
        if position == Position::Individual {
            self.position.set(offsets.end);
        }
        Ok(FileTransfer {
            storage: self.storage()?,
            view,
            direction,
            region,
            staged,
            rules: self.rules.get(),
            shared: self.shared.clone(),
            offsets,
        })
    }

    /// The data as the file holds it, and the number of etypes in that.
    fn stage(&self, access: Access, view: &View, data: Data) -> Result<(Staged, u64)> {
        self.amode.require(access.direction)?;
        if access.position != Position::Shared {
            self.amode.require_random_access()?;
        }
        let (tiling, staged) = (view.tiling()?, Staged::new(data, access.direction, &view.types.datarep)?);
        let len = staged.buffer().len();
        if tiling.is_empty() {
            ensure!(
                len == 0 || access.direction == Direction::Read,
                Io,
                "the view is empty, so it cannot take {len} bytes"
            );
            return Ok((staged, 0));
        }
        Ok((staged, tiling.etypes(len)?))
    }
}

/// A nonblocking access.
struct Pending {
    file: Rc<File>,
    status: OnceCell<Status>,
    is_abandoned: Cell<bool>,
}

impl Pending {
    fn complete(&self, result: Result<usize>) {
        self.status.get_or_init(|| status_of(result));
    }
}

impl Task for Pending {
    fn is_done(&self) -> bool {
        self.status.get().is_some()
    }

    fn status(&self) -> Status {
        self.status.get().cloned().unwrap_or(Status::EMPTY)
    }

    /// It is always too late, which the status will say.
    fn cancel(&self) -> Result {
        Ok(())
    }

    fn abandon(&self) -> Result {
        self.is_abandoned.set(true);
        Ok(())
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        if let Some(error) = self.status().error.filter(|_| self.is_abandoned.get()) {
            self.file.unreported.borrow_mut().get_or_insert(error);
        }
    }
}
