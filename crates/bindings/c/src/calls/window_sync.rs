//! The synchronization calls of windows.

use std::rc::Rc;

use tutti_error::{Result, bail, ensure};
use tutti_objects::Group;
use tutti_rma::{Completion, Epochs, LockType, Window};

use crate::args::{Dest, Out};
use crate::entry::Call;

const ASSERTIONS: i32 = abi::MPI_MODE_NOCHECK
    | abi::MPI_MODE_NOSTORE
    | abi::MPI_MODE_NOPUT
    | abi::MPI_MODE_NOPRECEDE
    | abi::MPI_MODE_NOSUCCEED;

/// Whether `assert` holds the one assertion that a call makes use of.
pub fn asserts(assert: i32, mode: i32) -> Result<bool> {
    ensure!(
        assert & !ASSERTIONS == 0,
        Assert,
        "assert is {assert}, but must be 0 or a union of MPI_MODE_NO* constants"
    );
    Ok(assert & mode != 0)
}

pub fn lock_type_of(lock_type: i32) -> Result<LockType> {
    match lock_type {
        abi::MPI_LOCK_SHARED => Ok(LockType::Shared),
        abi::MPI_LOCK_EXCLUSIVE => Ok(LockType::Exclusive),
        _ => bail!(Locktype, "lock_type is {lock_type}, but must be MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE"),
    }
}

pub fn win_fence(_: &Call, assert: i32, win: Rc<Window>) -> Result {
    win.fence(asserts(assert, abi::MPI_MODE_NOSUCCEED)?)
}

pub fn win_post(_: &Call, group: Rc<Group>, assert: i32, win: Rc<Window>) -> Result {
    win.post(&group.rank_map, asserts(assert, abi::MPI_MODE_NOCHECK)?)
}

pub fn win_start(_: &Call, group: Rc<Group>, assert: i32, win: Rc<Window>) -> Result {
    win.start(&group.rank_map, asserts(assert, abi::MPI_MODE_NOCHECK)?)
}

pub fn win_complete(_: &Call, win: Rc<Window>) -> Result {
    win.complete()
}

pub fn win_wait(_: &Call, win: Rc<Window>) -> Result {
    win.wait()
}

pub fn win_test(_: &Call, win: Rc<Window>, flag: Out<i32>) -> Result {
    flag.set(win.test()?)
}

pub fn win_lock(_: &Call, lock_type: i32, Dest(rank): Dest, assert: i32, win: Rc<Window>) -> Result {
    win.lock(lock_type_of(lock_type)?, rank, asserts(assert, abi::MPI_MODE_NOCHECK)?)
}

pub fn win_lock_all(_: &Call, assert: i32, win: Rc<Window>) -> Result {
    win.lock_all(asserts(assert, abi::MPI_MODE_NOCHECK)?)
}

pub fn win_unlock(_: &Call, Dest(rank): Dest, win: Rc<Window>) -> Result {
    win.unlock(rank)
}

pub fn win_unlock_all(_: &Call, win: Rc<Window>) -> Result {
    win.unlock_all()
}

pub fn win_flush(_: &Call, Dest(rank): Dest, win: Rc<Window>) -> Result {
    win.flush(rank, Completion::Remote)
}

pub fn win_flush_local(_: &Call, Dest(rank): Dest, win: Rc<Window>) -> Result {
    win.flush(rank, Completion::Local)
}

pub fn win_flush_all(_: &Call, win: Rc<Window>) -> Result {
    win.flush_all(Completion::Remote)
}

pub fn win_flush_local_all(_: &Call, win: Rc<Window>) -> Result {
    win.flush_all(Completion::Local)
}

pub fn win_sync(_: &Call, win: Rc<Window>) -> Result {
    win.sync();
    Ok(())
}
