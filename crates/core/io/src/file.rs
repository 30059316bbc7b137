//! An open file, and the calls that manage it.
//!
//! A collective call here takes the arguments that may be wrong on one rank alone as a `Result`, so that all
//! ranks fail alike.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use bstr::{BStr, BString};
use tutti_datatype::Operation;
use tutti_error::{Error, Result, bail, ensure, error};
use tutti_objects::{Activity, Comm, Datatype, Errhandler, Info, Metadata, Object, ObjectKind, Worker};
use tutti_rma::{blame_death, break_off_at_fault};

use crate::background::Background;
use crate::hints::{Creation, Hints};
use crate::independent::{Exclusion, Rules};
use crate::shared_state::SharedState;
use crate::storage::Storage;
use crate::{Amode, Direction, Displacement, View, ViewTypes};

/// One process's handle on a file that a group has opened.
pub struct File {
    /// As it was opened.
    pub amode: Amode,
    /// As it was given.
    pub name: BString,
    permissions: Option<u32>,
    /// A private duplicate of the user's communicator, for the calls that manage the file or its shared pointer.
    pub comm: Rc<Comm>,
    /// For the collective accesses, which each rank gets to in its own time.
    pub(crate) exchange: Rc<Comm>,
    /// The accesses that are under way. An independent one must not queue behind one that waits for other ranks.
    pub(crate) collectives: Rc<Background>,
    pub(crate) independents: Rc<Background>,
    pub(crate) worker: Rc<Worker>,
    /// Absent once the file is closed.
    storage: RefCell<Option<Arc<Storage>>>,
    view: RefCell<Rc<View>>,
    pub(crate) rules: Cell<Rules>,
    pub(crate) hints: Cell<Hints>,
    pub(crate) position: Cell<u64>,
    pub(crate) shared: Rc<SharedState>,
    pub(crate) split: RefCell<Option<Activity>>,
    /// The failure of an access whose request was freed, which the next sync or the close reports.
    pub(crate) unreported: RefCell<Option<Error>>,
    metadata: Metadata,
}

/// Fails unless each named value is the same on all ranks.
pub(crate) fn require_same<const N: usize>(comm: &Comm, values: [(&str, i64); N]) -> Result {
    let mut bounds = values.map(|(_, value)| [value, !value]);
    comm.allreduce(bounds.as_flattened_mut(), Operation::Max)?;
    for ((name, _), [greatest, not_least]) in values.into_iter().zip(bounds) {
        ensure!(greatest == !not_least, NotSame, "{name} must be the same on all ranks, but is not");
    }
    Ok(())
}

/// The logical or of each flag over all ranks.
fn any<const N: usize>(comm: &Comm, flags: [bool; N]) -> Result<[bool; N]> {
    let mut flags = flags.map(i64::from);
    comm.allreduce(&mut flags, Operation::Max)?;
    Ok(flags.map(|flag| flag != 0))
}

impl File {
    /// `MPI_File_open`. The first view is made of `byte`, which is `MPI_BYTE`.
    pub fn open(
        comm: &Comm,
        arguments: Result<(&BStr, Amode, Info)>,
        byte: Rc<Datatype>,
        errhandler: Option<Rc<Errhandler>>,
    ) -> Result<Self> {
        comm.require_intra()?;
        let comm = Rc::new(comm.dup_for_object());
        break_off_at_fault(&comm, Self::open_on(comm.clone(), arguments, byte, errhandler))
    }

    fn open_on(
        comm: Rc<Comm>,
        arguments: Result<(&BStr, Amode, Info)>,
        byte: Rc<Datatype>,
        errhandler: Option<Rc<Errhandler>>,
    ) -> Result<Self> {
        let (name, amode, info) = comm.agree(arguments.and_then(|it| it.1.checked().map(|_| it)))?;
        require_same(&comm, [("amode", amode.bits().into())])?;

        // One rank creates the file, or MPI_MODE_EXCL would fail on all the others.
        let creation = if amode.contains(Amode::CREATE) { Creation::new(&info) } else { Creation::default() };
        let first = comm.agree((comm.rank == 0).then(|| Storage::open(name, amode, creation)).transpose())?;
        let mut storage =
            comm.agree(first.map_or_else(|| Storage::open_after_root(name, amode, creation), Ok))?;
        let [is_stream] = any(&comm, [storage.is_stream])?;
        let position = match amode.contains(Amode::APPEND) {
            true => comm.share(0, || Ok(vec![storage.size()?]))?[0],
            false => 0,
        };
        let shared = Rc::new(SharedState::new(&comm, position)?);
        let hints = Hints::new(&comm, &storage).updated(&comm, &info).inspect_err(|_| _ = shared.free())?;
        if amode.contains(Amode::UNIQUE_OPEN) && hints.sieves_writes() == Some(true) {
            storage.allow_sieving();
        }
        Ok(Self {
            amode,
            name: name.into(),
            permissions: creation.permissions,
            exchange: Rc::new(comm.dup_for_object()),
            collectives: Background::new(comm.process),
            independents: Background::new(comm.process),
            worker: Rc::new(Worker::new(comm.process, "tutti-io")),
            storage: RefCell::new(Some(Arc::new(storage))),
            view: RefCell::new(Rc::new(View::initial(byte, amode)?)),
            rules: Cell::new(Rules { is_stream, ..Rules::default() }),
            position: Cell::new(position),
            shared,
            hints: Cell::new(hints),
            split: RefCell::default(),
            unreported: RefCell::default(),
            metadata: Metadata::new(ObjectKind::File, errhandler),
            comm,
        })
    }

    /// `MPI_File_close`. The file is closed even if this fails.
    pub fn close(&self) -> Result {
        let deletes = self.amode.contains(Amode::DELETE_ON_CLOSE);
        let abandoned = self.split.take().map_or(Ok(()), |split| split.abandon(self.comm.process));
        let flushed = self.flush(!deletes);
        self.worker.stop();
        let storage = self.storage.take().and_then(Arc::into_inner);
        let (closed, delete) = storage.map(Storage::close).unzip();
        let closed = closed.unwrap_or_else(|| bail!(FileInUse, "another thread is still using the file"));
        let result = self.comm.agree(abandoned.and(flushed).and(closed));
        let mut delete = delete.filter(|_| deletes);
        let deleted = if deletes { self.on_root(|| delete.take().map_or(Ok(()), |it| it())) } else { Ok(()) };
        if deleted.as_ref().is_err_and(|error| error.class().is_fault()) {
            // Rank 0 may be the one that has died.
            _ = delete.map(|delete| delete());
        }
        result.and(deleted).and(self.shared.free()).map_err(|error| blame_death(&self.comm, error))
    }

    /// `MPI_File_sync`
    pub fn sync(&self) -> Result {
        self.comm.agree(self.flush(true)).and(self.invalidate_cache())
    }

    fn invalidate_cache(&self) -> Result {
        self.storage().map(|storage| storage.invalidate_cache())
    }

    fn drain(&self) {
        self.collectives.drain();
        self.independents.drain();
    }

    /// Ends all accesses, and tells of any failure that has not been reported.
    fn flush(&self, to_storage: bool) -> Result {
        self.drain();
        let synced = if to_storage { self.storage()?.sync() } else { Ok(()) };
        self.unreported.take().map_or(synced, Err)
    }

    pub(crate) fn storage(&self) -> Result<Arc<Storage>> {
        self.storage.borrow().clone().ok_or_else(|| error!(File, "the file has been closed"))
    }

    /// Begins a collective call that manages the file: all earlier accesses end, and all ranks fail alike.
    pub(crate) fn agree<T>(&self, result: Result<T>) -> Result<T> {
        self.drain();
        self.comm.agree(result)
    }

    /// Does something on rank 0, and gives all ranks its result.
    pub(crate) fn on_root(&self, work: impl FnOnce() -> Result) -> Result {
        self.comm.share::<u8>(0, || work().map(|()| Vec::new())).map(drop)
    }

    /// The communicators that its collectives use.
    pub fn comms(&self) -> [&Comm; 2] {
        [&self.comm, &self.exchange]
    }

    /// `MPI_File_get_size`
    pub fn size(&self) -> Result<u64> {
        self.storage()?.size()
    }

    /// `MPI_File_set_size`
    pub fn set_size(&self, size: i64) -> Result {
        self.amode.require_random_access()?;
        self.resize(size, Storage::set_size)
    }

    /// `MPI_File_preallocate`
    pub fn preallocate(&self, size: i64) -> Result {
        self.resize(size, Storage::preallocate)
    }

    fn resize(&self, size: i64, how: fn(&Storage, u64) -> Result) -> Result {
        self.amode.require(Direction::Write)?;
        let bytes = size.try_into().map_err(|_| error!(Arg, "size is {size}, but must be 0 or more"));
        // A write that stayed in another host's cache would come back after the cut.
        self.drain();
        let bytes = self.comm.agree(self.storage().and_then(|storage| storage.write_back()).and(bytes))?;
        require_same(&self.comm, [("size", size)])?;
        self.on_root(|| how(&*self.storage()?, bytes)).and(self.invalidate_cache())
    }

    /// `MPI_File_get_atomicity`
    pub fn is_atomic(&self) -> bool {
        self.rules.get().atomic.is_some()
    }

    /// `MPI_File_set_atomicity`
    pub fn set_atomic(&self, atomic: bool) -> Result {
        self.drain();
        self.comm.agree(self.storage().and_then(|storage| storage.write_back()))?;
        require_same(&self.comm, [("flag", atomic.into())])?;
        let [lacks_locks] = any(&self.comm, [atomic && !self.storage()?.has_locks(false)])?;
        let atomic = atomic.then_some(if lacks_locks { Exclusion::Mutex } else { Exclusion::Locks });
        self.rules.set(Rules { atomic, ..self.rules.get() });
        Ok(())
    }

    /// `MPI_File_get_info`
    pub fn hints(&self) -> Info {
        let mut info = self.hints.get().to_info(&self.comm);
        info.set("filename", &self.name);
        self.permissions.inspect(|bits| info.set("file_perm", format!("{bits:04o}")));
        info
    }

    /// `MPI_File_set_info`
    pub fn set_hints(&self, info: Result<Info>) -> Result {
        self.adopt(&self.agree(info)?)
    }

    /// Takes hints, and agrees on the rules that follow from them and from the views.
    fn adopt(&self, info: &Info) -> Result {
        self.hints.set(self.hints.get().updated(&self.comm, info)?);
        let ([has_holes], hint) =
            (any(&self.comm, [self.view().may_have_holes()])?, self.hints.get().sieves_writes());
        let sieves_writes = has_holes
            && hint != Some(false)
            && any(&self.comm, [!self.storage()?.can_read_modify_write(hint == Some(true))])? == [false];
        self.rules.set(Rules { has_holes, sieves_writes, ..self.rules.get() });
        Ok(())
    }

    /// `MPI_File_get_view`
    pub fn view(&self) -> Rc<View> {
        self.view.borrow().clone()
    }

    /// `MPI_File_set_view`. If it fails, the old view stays. The standard wants the same representation and the same
    /// extent of etype on all ranks, but other MPIs do not check that, and programs rely on it.
    pub fn set_view(&self, arguments: Result<(Displacement, ViewTypes, Info)>) -> Result {
        let (disp, types, info) = self.agree(arguments)?;
        let view = self.agree(self.resolve(disp).and_then(|disp| View::new(disp, types, self.amode)))?;
        self.view.replace(Rc::new(view));
        self.position.set(0);
        self.adopt(&info)?;
        self.on_root(|| self.shared.seek(0))
    }

    fn resolve(&self, disp: Displacement) -> Result<u64> {
        match (disp, self.amode.contains(Amode::SEQUENTIAL)) {
            (Displacement::Current, true) => self.view().byte_offset(self.shared.advance(0)?),
            (Displacement::Bytes(disp @ 0..), false) => Ok(disp as u64),
            (Displacement::Bytes(disp), false) => bail!(Arg, "disp is {disp}, but must be 0 or more"),
            (Displacement::Bytes(disp), true) => {
                bail!(Arg, "disp is {disp}, but with MPI_MODE_SEQUENTIAL it must be MPI_DISPLACEMENT_CURRENT")
            }
            (Displacement::Current, false) => {
                bail!(
                    Arg,
                    "disp is MPI_DISPLACEMENT_CURRENT, which needs a file opened with MPI_MODE_SEQUENTIAL"
                )
            }
        }
    }
}

impl Object for File {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }
}
