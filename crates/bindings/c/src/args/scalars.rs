//! Integers and handles that are passed by value.

use std::os::fd::OwnedFd;
use std::rc::Rc;

use tutti_coll::Root;
use tutti_objects::Source;
use tutti_sys::duplicate_fd;

use super::{checker, decoder};
use crate::entry::Call;
use crate::handle::{Handle, Kind, Shared};

/// A rank to send to, or `None` for `MPI_PROC_NULL`.
#[derive(Clone, Copy)]
pub struct Dest(pub Option<u32>);

/// A tag to receive, or `None` for `MPI_ANY_TAG`.
#[derive(Clone, Copy)]
pub struct RecvTag(pub Option<u32>);

checker!([] i32 => i32, |raw, _| raw);
checker!([] i32 => i64, |raw, _| raw.into());
checker!([] i64 => i64, |raw, _| raw);
decoder!([] i32 => bool, |_, raw, _| Ok(raw != 0));
checker!([] i32 => u32, |raw, it| raw.try_into().ok(), it.wrong(raw, "0 or more"));
checker!([] i32 => usize, |raw, it| raw.try_into().ok(), it.wrong(raw, "0 or more"));
checker!([] i64 => usize, |raw, it| raw.try_into().ok(), it.wrong(raw, "0 or more"));

// A copy of the user's descriptor, which stays open.
decoder!([] i32 => OwnedFd, |_, raw, it| duplicate_fd(raw).ok_or_else(|| it.wrong(raw, "an open descriptor")));

checker!([] i32 => Dest, |raw, it| match raw {
    0.. => Some(Dest(Some(raw as u32))),
    abi::MPI_PROC_NULL => Some(Dest(None)),
    _ => None,
}, it.wrong(raw, "a rank or MPI_PROC_NULL"));

checker!([] i32 => Source, |raw, it| match raw {
    0.. => Some(Source::Rank(raw as u32)),
    abi::MPI_ANY_SOURCE => Some(Source::Any),
    abi::MPI_PROC_NULL => Some(Source::ProcNull),
    _ => None,
}, it.wrong(raw, "a rank, MPI_ANY_SOURCE or MPI_PROC_NULL"));

checker!([] i32 => RecvTag, |raw, it| match raw {
    0.. => Some(RecvTag(Some(raw as u32))),
    abi::MPI_ANY_TAG => Some(RecvTag(None)),
    _ => None,
}, it.wrong(raw, "0 or more, or MPI_ANY_TAG"));

decoder!([] i32 => Root, |_, raw, it| match raw {
    0.. => Ok(Root::Rank(raw as u32)),
    abi::MPI_ROOT => Ok(Root::Here),
    abi::MPI_PROC_NULL => Ok(Root::ProcNull),
    _ => Err(it.wrong(raw, "a rank")),
});

checker!([K: Kind] Handle<K> => Handle<K>, |raw, _| raw);
decoder!([K: Shared] Handle<K> => Rc<K>, |cx: Call, raw, it| cx.get(raw, it.name));
decoder!([K: Shared] Handle<K> => Option<Rc<K>>, |cx: Call, raw, it| {
    (!raw.is_null()).then(|| cx.get(raw, it.name)).transpose()
});
