//! Opening, managing and closing files; their views and pointers.

use std::rc::Rc;

use bstr::BStr;
use tutti_datatype::Constructor;
use tutti_error::{Result, bail};
use tutti_io::{Amode, Displacement, File, ViewTypes, Whence};
use tutti_objects::{Comm, Datatype, Group, Object};

use super::info::copy_of;
use crate::args::{CountOut, Out, TextOut};
use crate::entry::Call;
use crate::handle::{Handle, Hints, InfoCell};

const MODES: [(i32, Amode); 9] = [
    (abi::MPI_MODE_RDONLY, Amode::RDONLY),
    (abi::MPI_MODE_RDWR, Amode::RDWR),
    (abi::MPI_MODE_WRONLY, Amode::WRONLY),
    (abi::MPI_MODE_CREATE, Amode::CREATE),
    (abi::MPI_MODE_EXCL, Amode::EXCL),
    (abi::MPI_MODE_DELETE_ON_CLOSE, Amode::DELETE_ON_CLOSE),
    (abi::MPI_MODE_UNIQUE_OPEN, Amode::UNIQUE_OPEN),
    (abi::MPI_MODE_SEQUENTIAL, Amode::SEQUENTIAL),
    (abi::MPI_MODE_APPEND, Amode::APPEND),
];

fn amode_bits(amode: Amode) -> i32 {
    MODES.iter().filter(|(_, mode)| amode.contains(*mode)).map(|(bit, _)| bit).sum()
}

/// Other MPIs ignore the bits that mean nothing for a file.
fn amode_of(bits: i32) -> Amode {
    MODES.iter().filter(|(bit, _)| bits & bit != 0).map(|&(_, mode)| mode).collect()
}

fn whence_of(whence: i32) -> Result<Whence> {
    match whence {
        abi::MPI_SEEK_SET => Ok(Whence::Set),
        abi::MPI_SEEK_CUR => Ok(Whence::Current),
        abi::MPI_SEEK_END => Ok(Whence::End),
        _ => bail!(Arg, "whence is {whence}, but must be MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END"),
    }
}

pub fn file_open(
    cx: &Call,
    comm: Rc<Comm>,
    filename: Result<&BStr>,
    amode: i32,
    info: Result<Hints>,
    fh: Out<Handle<File>>,
) -> Result {
    fh.set(Handle::NULL)?;
    let arguments = filename.and_then(|filename| Ok((filename, amode_of(amode), copy_of(info?))));
    let byte = cx.get(Handle::new(abi::MPI_BYTE), "etype")?;
    let errhandler = cx.null_file.metadata().errhandler.borrow().clone();
    fh.give(cx, Rc::new(File::open(&comm, arguments, byte, errhandler)?))
}

pub fn file_close(cx: &Call, fh: Out<Handle<File>>) -> Result {
    let file = cx.get(fh.get(), "fh")?;
    let closed = file.close();
    cx.raise_on(Some(file));
    fh.free(cx).and(closed)
}

pub fn file_delete(_: &Call, filename: &BStr, _: Hints) -> Result {
    tutti_io::delete(filename)
}

pub fn file_sync(_: &Call, fh: Rc<File>) -> Result {
    fh.sync()
}

pub fn file_set_size(_: &Call, fh: Rc<File>, size: i64) -> Result {
    fh.set_size(size)
}

pub fn file_preallocate(_: &Call, fh: Rc<File>, size: i64) -> Result {
    fh.preallocate(size)
}

pub fn file_get_size(_: &Call, fh: Rc<File>, size: CountOut) -> Result {
    size.set(fh.size()?)
}

pub fn file_get_group(cx: &Call, fh: Rc<File>, group: Out<Handle<Group>>) -> Result {
    group.give(cx, fh.comm.group.clone())
}

pub fn file_get_amode(_: &Call, fh: Rc<File>, amode: Out<i32>) -> Result {
    amode.set(amode_bits(fh.amode))
}

pub fn file_set_info(_: &Call, fh: Rc<File>, info: Result<Hints>) -> Result {
    fh.set_hints(info.map(copy_of))
}

pub fn file_get_info(cx: &Call, fh: Rc<File>, info_used: Out<Handle<InfoCell>>) -> Result {
    info_used.give(cx, Rc::new(fh.hints().into()))
}

pub fn file_set_atomicity(_: &Call, fh: Rc<File>, flag: bool) -> Result {
    fh.set_atomic(flag)
}

pub fn file_get_atomicity(_: &Call, fh: Rc<File>, flag: Out<i32>) -> Result {
    flag.set(fh.is_atomic())
}

pub fn file_set_view(
    cx: &Call,
    fh: Rc<File>,
    disp: i64,
    etype: Result<Rc<Datatype>>,
    filetype: Result<Rc<Datatype>>,
    datarep: Result<&BStr>,
    info: Result<Hints>,
) -> Result {
    let is_current = disp == abi::MPI_DISPLACEMENT_CURRENT;
    let disp = if is_current { Displacement::Current } else { Displacement::Bytes(disp) };
    fh.set_view(etype.and_then(|etype| {
        let types = ViewTypes { etype, filetype: filetype?, datarep: cx.datareps.get(datarep?)? };
        Ok((disp, types, copy_of(info?)))
    }))
}

pub fn file_get_view(
    cx: &Call,
    fh: Rc<File>,
    disp: CountOut,
    etype: Out<Handle<Datatype>>,
    filetype: Out<Handle<Datatype>>,
    datarep: TextOut,
) -> Result {
    let view = fh.view();
    datarep.write(&view.types.datarep.name, abi::MPI_MAX_DATAREP_STRING)?;
    for (out, old) in [(etype, view.types.etype.clone()), (filetype, view.types.filetype.clone())] {
        let new = if old.is_predefined() { old } else { Datatype::build(Constructor::Dup { old }, false)? };
        new.commit();
        out.give(cx, new)?;
    }
    disp.set(view.disp)
}

pub fn file_get_type_extent(_: &Call, fh: Rc<File>, datatype: Rc<Datatype>, extent: CountOut) -> Result {
    extent.set(fh.view().types.datarep.image(&datatype)?.extent())
}

pub fn file_get_byte_offset(_: &Call, fh: Rc<File>, offset: usize, disp: CountOut) -> Result {
    disp.set(fh.view().byte_offset(offset as u64)?)
}

pub fn file_seek(_: &Call, fh: Rc<File>, offset: i64, whence: i32) -> Result {
    fh.seek(offset, whence_of(whence)?)
}

pub fn file_seek_shared(_: &Call, fh: Rc<File>, offset: i64, whence: i32) -> Result {
    fh.seek_shared(offset, whence_of(whence))
}

pub fn file_get_position(_: &Call, fh: Rc<File>, offset: CountOut) -> Result {
    offset.set(fh.position()?)
}

pub fn file_get_position_shared(_: &Call, fh: Rc<File>, offset: CountOut) -> Result {
    offset.set(fh.shared_position()?)
}
