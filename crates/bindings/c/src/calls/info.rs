//! Info objects.

use std::ffi::c_char;
use std::rc::Rc;

use bstr::BStr;
use tutti_error::{Result, ensure, error};
use tutti_objects::Info;

use crate::args::{Array, Out, TextOut};
use crate::entry::Call;
use crate::handle::{Handle, Hints, InfoCell};

type InfoOut = Out<Handle<InfoCell>>;

/// In bytes. The standard counts the terminator in its constant for keys, but not in that for values.
const LONGEST_KEY: usize = abi::MPI_MAX_INFO_KEY as usize - 1;
const LONGEST_VALUE: usize = abi::MPI_MAX_INFO_VAL as usize;

/// What `MPI_INFO_ENV` holds. A command line may be longer than a value can be, and is then cut.
pub fn environment_info() -> Info {
    let entries = tutti_bootstrap::environment();
    entries.iter().map(|(key, value)| (key, &value.as_bytes()[..value.len().min(LONGEST_VALUE)])).collect()
}

/// The hints whose keys a program can ask for. One of the standard's is too long for Open MPI's ABI.
pub(super) fn with_legal_keys(hints: &Info) -> Info {
    hints.iter().filter(|(key, _)| key.len() <= LONGEST_KEY).collect()
}

/// What an info argument holds. It is a copy, as another thread may change the object while the call waits.
pub(super) fn copy_of(info: Hints) -> Info {
    info.map(|info| info.borrow().clone()).unwrap_or_default()
}

fn checked(key: &BStr) -> Result<&BStr> {
    let len = key.len();
    ensure!(
        (1..=LONGEST_KEY).contains(&len),
        InfoKey,
        "key has {len} bytes, but must have from 1 to {LONGEST_KEY}"
    );
    Ok(key)
}

fn writable(cx: &Call, info: Handle<InfoCell>) -> Result<Rc<InfoCell>> {
    ensure!(
        info.bits() != abi::MPI_INFO_ENV,
        Info,
        "info is MPI_INFO_ENV, which is read-only; change a copy from MPI_Info_dup"
    );
    cx.get(info, "info")
}

pub fn info_create(cx: &Call, info: InfoOut) -> Result {
    info.give(cx, Rc::default())
}

/// Like `MPI_Init`, it needs no help to find the process's arguments.
pub fn info_create_env(cx: &Call, _argc: usize, _argv: Array<*mut c_char>, info: InfoOut) -> Result {
    info_dup(cx, cx.get(Handle::new(abi::MPI_INFO_ENV), "MPI_INFO_ENV")?, info)
}

pub fn info_dup(cx: &Call, info: Rc<InfoCell>, newinfo: InfoOut) -> Result {
    newinfo.give(cx, Rc::new(InfoCell::clone(&info)))
}

pub fn info_free(cx: &Call, info: InfoOut) -> Result {
    cx.get_freeable(info.get(), "info")?;
    info.free(cx)
}

pub fn info_set(cx: &Call, info: Handle<InfoCell>, key: &BStr, value: &BStr) -> Result {
    let (info, key, len) = (writable(cx, info)?, checked(key)?, value.len());
    ensure!(len <= LONGEST_VALUE, InfoValue, "value has {len} bytes, but may have at most {LONGEST_VALUE}");
    info.borrow_mut().set(key, value);
    Ok(())
}

pub fn info_delete(cx: &Call, info: Handle<InfoCell>, key: &BStr) -> Result {
    let removed = writable(cx, info)?.borrow_mut().remove(checked(key)?);
    ensure!(removed, InfoNokey, "key is {key:?}, which info does not have");
    Ok(())
}

pub fn info_get_nkeys(_: &Call, info: Rc<InfoCell>, nkeys: Out<i32>) -> Result {
    nkeys.set(info.borrow().iter().len() as i32)
}

pub fn info_get_nthkey(_: &Call, info: Rc<InfoCell>, n: usize, key: TextOut) -> Result {
    let info = info.borrow();
    let found = info.key(n).ok_or_else(|| {
        error!(Arg, "n is {n}, but must be below the number of keys, {}", info.iter().len())
    })?;
    key.write(found, abi::MPI_MAX_INFO_KEY).map(drop)
}

/// Tells whether a key is set and, only if it is, reports its value.
fn look_up(info: &InfoCell, key: &BStr, flag: Out<i32>, report: impl FnOnce(&BStr) -> Result) -> Result {
    flag.set(info.borrow().get(checked(key)?).map(report).transpose()?.is_some())
}

/// `buflen` counts the terminator.
pub fn info_get_string(
    _: &Call,
    info: Rc<InfoCell>,
    key: &BStr,
    buflen: Out<i32>,
    value: TextOut,
    flag: Out<i32>,
) -> Result {
    let room = buflen.get();
    ensure!(room >= 0, Arg, "buflen is {room}, but must be 0 or more");
    look_up(&info, key, flag, |found| {
        value.write(found, room)?;
        buflen.set(found.len() as i32 + 1)
    })
}

/// `valuelen` does not count the terminator.
pub fn info_get(
    _: &Call,
    info: Rc<InfoCell>,
    key: &BStr,
    valuelen: u32,
    value: TextOut,
    flag: Out<i32>,
) -> Result {
    look_up(&info, key, flag, |found| value.write(found, (valuelen as i32).saturating_add(1)).map(drop))
}

pub fn info_get_valuelen(
    _: &Call,
    info: Rc<InfoCell>,
    key: &BStr,
    valuelen: Out<i32>,
    flag: Out<i32>,
) -> Result {
    look_up(&info, key, flag, |found| valuelen.set(found.len() as i32))
}
