//! Files that the ranks of a communicator read and write together.
//!
//! ```
//! use tutti_mpi::file::Mode;
//! use tutti_mpi::{File, Info};
//!
//! # fn main() -> tutti_mpi::Result { tutti_mpi::run(|mpi| {
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("rows");
//! let world = mpi.world();
//! let row = [world.rank() as f64; 100];
//! let file = File::open(&world, path, Mode::CREATE | Mode::READ | Mode::WRITE, &Info::NONE)?;
//! let offset = (world.rank() * size_of_val(&row)) as u64;
//! file.write_all(&row, offset)?;
//! assert_eq!(file.read([0.0; 100], offset)?.0, row);
//! file.close()
//! # }) }
//! ```

mod split;

use std::ffi::{CString, c_int};
use std::io::SeekFrom;
use std::path::Path;
use std::sync::Arc;

use tutti_error::{Result, bail, ensure, error};

use crate::buffer::{Buffer, BufferMut, Region};
use crate::deferred::FreeKey;
use crate::ffi::{c_string, check, output, text_output};
use crate::p2p::Received;
use crate::request::{Blocking, Form, Immediate, Scope};
use crate::runtime::Runtime;
use crate::sys::*;
use crate::{Comm, Datatype, Funneled, Group, Info, Status};

bitflags::bitflags! {
    /// How a file is opened.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Mode: c_int {
        /// For reading.
        const READ = MPI_MODE_RDONLY;
        /// For writing.
        const WRITE = MPI_MODE_WRONLY;
        /// Create it if it is missing.
        const CREATE = MPI_MODE_CREATE;
        /// Create it, and fail if it exists.
        const CREATE_NEW = MPI_MODE_CREATE | MPI_MODE_EXCL;
        /// Start the pointers at its end.
        const APPEND = MPI_MODE_APPEND;
        /// Delete it when it is closed.
        const DELETE_ON_CLOSE = MPI_MODE_DELETE_ON_CLOSE;
        /// Nothing else has it open.
        const UNIQUE_OPEN = MPI_MODE_UNIQUE_OPEN;
        /// It is only accessed at the shared pointer, as a pipe must be.
        const SEQUENTIAL = MPI_MODE_SEQUENTIAL;
    }
}

/// Where an access starts. A `u64` converts to an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum At {
    /// This many elements into the view, which at first is all bytes of the file.
    Offset(u64),
    /// At this rank's pointer, which moves on.
    Pointer,
    /// At the pointer that the ranks share, which moves on. In a collective access they take turns by rank.
    Shared,
}

impl From<u64> for At {
    fn from(offset: u64) -> Self {
        Self::Offset(offset)
    }
}

/// What a rank sees of a file. `D` is a [`Datatype`] or a reference to one.
#[derive(Clone, Debug)]
pub struct FileView<D> {
    /// The bytes that it skips at the start.
    pub start: u64,
    /// What offsets count.
    pub element: D,
    /// The elements that it sees, which repeat to the end.
    pub pattern: D,
    /// `"native"`, or `"external32"` for a file that any machine can read.
    pub representation: String,
}

/// An open file, whose reads and writes have the [form](crate::request) `F`.
///
/// Closing it waits for all ranks, so that is explicit: [`close`](Self::close). If it is dropped instead, it
/// is closed at the end of a successful run.
pub struct File<'m, L = Funneled, F = Blocking> {
    raw: MPI_File,
    runtime: &'m Runtime<L>,
    /// Nothing in another form of a file, which only borrows it.
    free_key: Option<FreeKey>,
    /// Each access holds a clone, so that one whose request was forgotten can be told.
    users: Arc<()>,
    form: F,
}

fn offset(offset: u64) -> Result<MPI_Offset> {
    offset.try_into().map_err(|_| error!(Arg, "the offset is {offset}, but must fit in an i64"))
}

fn c_path(path: &Path) -> Result<CString> {
    c_string("the path", path.as_os_str().as_encoded_bytes())
}

/// Picks one of the standard's eleven ways to read, or to write.
macro_rules! access {
    ($file:expr, $region:expr, $at:expr, $collective:expr, $start:expr, $status:expr, $ordered:ident,
     $([$place:pat, $all:literal $(, $offset:ident)?] $blocking:ident $immediate:ident,)*) => {{
        let Region { address, count, datatype: ty, .. } = $region;
        let (raw, status) = ($file.raw, $status);
        $start.reporting(status);
        let code = match ($at, $collective, $start.request()) {
            $(
                ($place, $all, None) => $blocking(raw, $(offset($offset)?,)? address, count, ty, status),
                ($place, $all, Some(it)) => $immediate(raw, $(offset($offset)?,)? address, count, ty, it),
            )*
            (At::Shared, true, None) => $ordered(raw, address, count, ty, status),
            (At::Shared, true, Some(_)) => {
                bail!(UnsupportedOperation, "a collective access at the shared pointer has no request; use its form `_during`")
            }
        };
        check(code).map(|()| $file.users.clone())
    }};
}

impl<'s, 'm, L, F: Form<'s>> File<'m, L, F> {
    /// Reads into a buffer. The status counts what was read, which is less at the end of the file.
    pub fn read<B: BufferMut + 's>(
        &self,
        into: B,
        at: impl Into<At>,
    ) -> Result<F::Output<'m, Received<'m, B, L>, L>> {
        self.read_as(false, into, at.into())
    }

    /// Like [`read`](Self::read), but collective, so that MPI can merge the ranks' parts.
    pub fn read_all<B>(&self, into: B, at: impl Into<At>) -> Result<F::Output<'m, Received<'m, B, L>, L>>
    where
        B: BufferMut + 's,
    {
        self.read_as(true, into, at.into())
    }

    /// Writes a buffer.
    pub fn write<B: Buffer + 's>(&self, data: B, at: impl Into<At>) -> Result<F::Output<'m, B, L>> {
        self.write_as(false, data, at.into())
    }

    /// Like [`write`](Self::write), but collective, so that MPI can merge the ranks' parts.
    pub fn write_all<B: Buffer + 's>(&self, data: B, at: impl Into<At>) -> Result<F::Output<'m, B, L>> {
        self.write_as(true, data, at.into())
    }

    fn read_as<B: BufferMut + 's>(
        &self,
        all: bool,
        into: B,
        at: At,
    ) -> Result<F::Output<'m, Received<'m, B, L>, L>> {
        // SAFETY: the handle is live, and the region is the buffer's.
        unsafe {
            self.form.start((into, Status::empty()), |(into, status), start| {
                let region = into.region_mut()?;
                access!(
                    self, region, at, all, start, &raw mut status.raw, MPI_File_read_ordered_c,
                    [At::Offset(n), false, n] MPI_File_read_at_c MPI_File_iread_at_c,
                    [At::Offset(n), true, n] MPI_File_read_at_all_c MPI_File_iread_at_all_c,
                    [At::Pointer, false] MPI_File_read_c MPI_File_iread_c,
                    [At::Pointer, true] MPI_File_read_all_c MPI_File_iread_all_c,
                    [At::Shared, false] MPI_File_read_shared_c MPI_File_iread_shared_c,
                )
            })
        }
    }

    fn write_as<B: Buffer + 's>(&self, all: bool, data: B, at: At) -> Result<F::Output<'m, B, L>> {
        // SAFETY: the handle is live, and the region is the buffer's.
        unsafe {
            self.form.start(data, |data, start| {
                let region = data.region()?;
                access!(
                    self, region, at, all, start, MPI_STATUS_IGNORE, MPI_File_write_ordered_c,
                    [At::Offset(n), false, n] MPI_File_write_at_c MPI_File_iwrite_at_c,
                    [At::Offset(n), true, n] MPI_File_write_at_all_c MPI_File_iwrite_at_all_c,
                    [At::Pointer, false] MPI_File_write_c MPI_File_iwrite_c,
                    [At::Pointer, true] MPI_File_write_all_c MPI_File_iwrite_all_c,
                    [At::Shared, false] MPI_File_write_shared_c MPI_File_iwrite_shared_c,
                )
            })
        }
    }
}

impl<'m, L> File<'m, L> {
    /// Opens a file on all ranks. Collective.
    pub fn open(comm: &Comm<'m, L>, path: impl AsRef<Path>, mode: Mode, hints: &Info) -> Result<Self> {
        let (path, both) = (c_path(path.as_ref())?, Mode::READ | Mode::WRITE);
        let mode = if mode.contains(both) { (mode - both).bits() | MPI_MODE_RDWR } else { mode.bits() };
        // SAFETY: the handles are live.
        let raw = unsafe {
            let hints = hints.to_raw()?;
            output(|new| MPI_File_open(comm.as_raw(), path.as_ptr(), mode, hints.0, new))?
        };
        Ok(Self {
            raw,
            runtime: comm.runtime(),
            free_key: Some(comm.runtime().deferred().expect_free(comm)?),
            users: Arc::default(),
            form: Blocking,
        })
    }

    /// Deletes a file that is not open.
    pub fn delete(_: &Runtime<L>, path: impl AsRef<Path>) -> Result {
        // SAFETY: MPI runs.
        check(unsafe { MPI_File_delete(c_path(path.as_ref())?.as_ptr(), MPI_INFO_NULL) })
    }

    /// The same file, on which an access owns its buffer and gives a [`Request`](crate::Request).
    pub fn immediate(&self) -> File<'_, L, Immediate<'static>> {
        // SAFETY: the result borrows the runtime.
        self.with_form(unsafe { Immediate::owned(self.runtime, self.raw.0) })
    }

    /// Like [`immediate`](Self::immediate), but an access may borrow whatever outlives the scope.
    pub fn immediate_in<'s>(&'s self, scope: &'s Scope<'s, '_>) -> File<'s, L, Immediate<'s>> {
        self.with_form(scope.immediate())
    }

    fn with_form<F>(&self, form: F) -> File<'_, L, F> {
        File { raw: self.raw, runtime: self.runtime, free_key: None, users: self.users.clone(), form }
    }

    /// Changes what this rank sees, and moves the pointers to 0. Collective.
    pub fn set_view(&mut self, view: FileView<&Datatype<'_, L>>) -> Result {
        self.complete_dropped()?;
        let (start, name) = (offset(view.start)?, c_string("the representation", view.representation)?);
        let (element, pattern) = (view.element.as_raw(), view.pattern.as_raw());
        // SAFETY: the handles are live, and no access is under way.
        check(unsafe { MPI_File_set_view(self.raw, start, element, pattern, name.as_ptr(), MPI_INFO_NULL) })
    }

    /// What this rank sees.
    pub fn view(&self) -> Result<FileView<Datatype<'m, L>>> {
        let (mut start, mut element, mut pattern) = (0, MPI_DATATYPE_NULL, MPI_DATATYPE_NULL);
        // SAFETY: the handle is live, the text has the room that the standard asks for, and the datatypes are
        // ours.
        unsafe {
            let get = |name| MPI_File_get_view(self.raw, &mut start, &mut element, &mut pattern, name);
            let representation = text_output(MPI_MAX_DATAREP_STRING, get)?;
            let [element, pattern] = [element, pattern].map(|raw| Datatype::adopt(self.runtime, raw));
            Ok(FileView { start: start as u64, element: element?, pattern: pattern?, representation })
        }
    }

    /// Moves this rank's pointer, in elements of the view.
    pub fn seek(&self, to: SeekFrom) -> Result {
        self.seek_by(MPI_File_seek, to)
    }

    /// Moves the shared pointer, in elements of the view. Collective.
    pub fn seek_shared(&self, to: SeekFrom) -> Result {
        self.seek_by(MPI_File_seek_shared, to)
    }

    fn seek_by(
        &self,
        seek: unsafe extern "C" fn(MPI_File, MPI_Offset, c_int) -> c_int,
        to: SeekFrom,
    ) -> Result {
        let (offset, whence) = match to {
            SeekFrom::Start(to) => (offset(to)?, MPI_SEEK_SET),
            SeekFrom::Current(by) => (by, MPI_SEEK_CUR),
            SeekFrom::End(by) => (by, MPI_SEEK_END),
        };
        // SAFETY: the handle is live.
        check(unsafe { seek(self.raw, offset, whence) })
    }

    /// The offset at which an access would start.
    pub fn position(&self, of: At) -> Result<u64> {
        match of {
            At::Offset(offset) => Ok(offset),
            At::Pointer => self.get(MPI_File_get_position),
            At::Shared => self.get(MPI_File_get_position_shared),
        }
    }

    /// Its size in bytes.
    pub fn size(&self) -> Result<u64> {
        self.get(MPI_File_get_size)
    }

    fn get(&self, query: unsafe extern "C" fn(MPI_File, *mut MPI_Offset) -> c_int) -> Result<u64> {
        // SAFETY: the handle is live.
        Ok(output(|answer| unsafe { query(self.raw, answer) })? as u64)
    }

    /// Cuts or extends it to a size in bytes. Collective.
    pub fn set_size(&self, bytes: u64) -> Result {
        // SAFETY: the handle is live.
        check(unsafe { MPI_File_set_size(self.raw, offset(bytes)?) })
    }

    /// Reserves storage for its first bytes. Collective.
    pub fn preallocate(&self, bytes: u64) -> Result {
        // SAFETY: the handle is live.
        check(unsafe { MPI_File_preallocate(self.raw, offset(bytes)?) })
    }

    /// Says whether overlapping accesses must seem to happen one after the other. Collective.
    pub fn set_atomicity(&self, atomic: bool) -> Result {
        // SAFETY: the handle is live.
        check(unsafe { MPI_File_set_atomicity(self.raw, atomic.into()) })
    }

    /// Waits until this rank's writes are on the storage device. Collective.
    pub fn sync(&self) -> Result {
        // SAFETY: the handle is live.
        check(unsafe { MPI_File_sync(self.raw) })
    }

    /// The ranks that opened it.
    pub fn group(&self) -> Result<Group<'m, L>> {
        // SAFETY: the handle is live.
        unsafe { Group::new(self.runtime, |group| MPI_File_get_group(self.raw, group)) }
    }

    /// The hints in effect.
    pub fn hints(&self) -> Result<Info> {
        // SAFETY: the handle is live.
        unsafe { Info::from_call(|info| MPI_File_get_info(self.raw, info)) }
    }

    /// Its handle, for a C library or for [`sys`](crate::sys).
    pub fn as_raw(&self) -> MPI_File {
        self.raw
    }

    /// Closes it. Collective.
    pub fn close(mut self) -> Result {
        self.complete_dropped()?;
        self.free_key.take().inspect(|&free_key| self.runtime.deferred().forget_free(free_key));
        // SAFETY: the handle is live, and no access is under way.
        unsafe { close(self.raw) }
    }

    /// Completes the accesses whose requests were dropped.
    fn complete_dropped(&self) -> Result {
        self.runtime.deferred().complete(self.raw.0)?;
        ensure_idle(&self.users)
    }
}

/// # Safety
///
/// The handle must be live and idle, and is not used again.
unsafe fn close(raw: MPI_File) -> Result {
    // SAFETY: the caller's promise.
    let code = unsafe { MPI_File_close(&mut { raw }) };
    // The handler is to hear of a failure to close.
    crate::error_handler::forget(raw);
    check(code)
}

fn ensure_idle(users: &Arc<()>) -> Result {
    ensure!(Arc::strong_count(users) == 1, FileInUse, "a request on the file has been forgotten");
    Ok(())
}

impl<L, F> Drop for File<'_, L, F> {
    fn drop(&mut self) {
        if let Some(free_key) = self.free_key {
            let (raw, users) = (self.raw, self.users.clone());
            self.runtime.deferred().defer_free(free_key, move || {
                ensure_idle(&users)?;
                // SAFETY: the handle is live until the runtime finishes, and no access is under way.
                unsafe { close(raw) }
            });
        }
    }
}
