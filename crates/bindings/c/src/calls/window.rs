//! Making, asking about and freeing windows.

use std::ptr;
use std::rc::Rc;

use tutti_error::Result;
use tutti_objects::{Comm, Errhandler, Group, Object};
use tutti_rma::{Contribution, Flavor, Window};

use super::get_attr;
use super::info::copy_of;
use crate::args::{CountOut, Dest, Out};
use crate::entry::Call;
use crate::handle::{Handle, Hints, InfoCell};

type WinOut = Out<Handle<Window>>;

/// Gives the user a new window, or `MPI_WIN_NULL` on failure, and tells where its memory is.
fn make(cx: &Call, contribution: &Contribution, info: Hints, comm: &Comm, win: WinOut) -> Result<usize> {
    win.set(Handle::NULL)?;
    let info = copy_of(info);
    // SAFETY: the C caller vouches for the memory until the window is freed.
    let window = unsafe { Window::new(comm, contribution, &info, Rc::new(Errhandler::Fatal)) }?;
    win.give(cx, window.clone())?;
    Ok(window.own().base as usize)
}

pub fn win_create(
    cx: &Call,
    base: usize,
    size: i64,
    disp_unit: i64,
    info: Hints,
    comm: Rc<Comm>,
    win: WinOut,
) -> Result {
    let name = cx.heap.borrow().name_of(base, size as usize);
    let contribution = Contribution { flavor: Flavor::Create, base: base as *mut u8, size, disp_unit, name };
    make(cx, &contribution, info, &comm, win).map(drop)
}

pub fn win_allocate(
    cx: &Call,
    size: i64,
    disp_unit: i64,
    info: Hints,
    comm: Rc<Comm>,
    baseptr: Out<usize>,
    win: WinOut,
) -> Result {
    let contribution =
        Contribution { flavor: Flavor::Allocate, base: ptr::null_mut(), size, disp_unit, name: None };
    baseptr.set(make(cx, &contribution, info, &comm, win)?)
}

pub fn win_allocate_shared(
    cx: &Call,
    size: i64,
    disp_unit: i64,
    info: Hints,
    comm: Rc<Comm>,
    baseptr: Out<usize>,
    win: WinOut,
) -> Result {
    let contribution =
        Contribution { flavor: Flavor::Shared, base: ptr::null_mut(), size, disp_unit, name: None };
    baseptr.set(make(cx, &contribution, info, &comm, win)?)
}

pub fn win_create_dynamic(cx: &Call, info: Hints, comm: Rc<Comm>, win: WinOut) -> Result {
    let contribution =
        Contribution { flavor: Flavor::Dynamic, base: ptr::null_mut(), size: 0, disp_unit: 1, name: None };
    make(cx, &contribution, info, &comm, win).map(drop)
}

pub fn win_attach(_: &Call, win: Rc<Window>, base: usize, size: i64) -> Result {
    // SAFETY: the C caller vouches for the memory while it is attached.
    unsafe { win.attach(base, size) }
}

pub fn win_detach(_: &Call, win: Rc<Window>, base: usize) -> Result {
    win.detach(base)
}

pub fn win_free(cx: &Call, win: WinOut) -> Result {
    let window = cx.get(win.get(), "win")?;
    window.require_idle()?;
    window.metadata().delete_attributes()?;
    let freed = window.free();
    cx.raise_on(Some(window));
    win.free(cx).and(freed)
}

pub fn win_shared_query(
    _: &Call,
    win: Rc<Window>,
    Dest(rank): Dest,
    size: Out<i64>,
    disp_unit: CountOut,
    baseptr: Out<usize>,
) -> Result {
    let part = win.shared_query(rank)?;
    size.set(part.size as i64)?;
    disp_unit.set(part.disp_unit)?;
    baseptr.set(part.base as usize)
}

pub fn win_get_group(cx: &Call, win: Rc<Window>, group: Out<Handle<Group>>) -> Result {
    group.give(cx, win.comm.group.clone())
}

pub fn win_set_info(_: &Call, win: Rc<Window>, info: Hints) -> Result {
    let info = info.map(|info| info.borrow().clone());
    let changed = info.map_or(Ok(()), |info| win.set_hints(&info));
    // When one rank returns, the hints are in force on all.
    changed.and(win.comm.barrier())
}

pub fn win_get_info(cx: &Call, win: Rc<Window>, info_used: Out<Handle<InfoCell>>) -> Result {
    info_used.give(cx, Rc::new(win.hints().into()))
}

pub fn win_get_attr(cx: &Call, win: Rc<Window>, keyval: i32, value: Out<usize>, flag: Out<i32>) -> Result {
    fn address<T>(of: &T) -> usize {
        ptr::from_ref(of) as usize
    }
    let flavor: &'static i32 = match win.targets.flavor {
        Flavor::Create => &abi::MPI_WIN_FLAVOR_CREATE,
        Flavor::Allocate => &abi::MPI_WIN_FLAVOR_ALLOCATE,
        Flavor::Shared => &abi::MPI_WIN_FLAVOR_SHARED,
        Flavor::Dynamic => &abi::MPI_WIN_FLAVOR_DYNAMIC,
    };
    let model: &'static i32 = &abi::MPI_WIN_UNIFIED;
    value.set(match keyval {
        abi::MPI_WIN_BASE => win.own().base as usize,
        abi::MPI_WIN_SIZE => address(&win.own().size),
        abi::MPI_WIN_DISP_UNIT => address(&win.narrow_disp_unit),
        abi::MPI_WIN_CREATE_FLAVOR => address(flavor),
        abi::MPI_WIN_MODEL => address(model),
        _ => return get_attr(cx, win, keyval, value, flag),
    })?;
    flag.set(true)
}
