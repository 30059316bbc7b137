//! The names of objects, the same for every kind.

use std::rc::Rc;

use bstr::{BStr, ByteSlice};
use tutti_error::Result;
use tutti_objects::Object;

pub use self::{
    get_name as comm_get_name, get_name as type_get_name, get_name as win_get_name,
    set_name as comm_set_name, set_name as type_set_name, set_name as win_set_name,
};
use crate::args::{Out, TextOut};
use crate::entry::Call;
use crate::handle::{Handle, Shared};

/// A long name is cut, and trailing spaces do not count.
pub fn set_name(_: &Call, object: Rc<impl Object>, name: &BStr) -> Result {
    let kept = &name[..name.len().min(abi::MPI_MAX_OBJECT_NAME as usize - 1)];
    object.metadata().name.replace(kept.trim_end_with(|letter| letter == ' ').into());
    Ok(())
}

pub fn get_name<K: Shared + Object>(
    cx: &Call,
    object: Handle<K>,
    name: TextOut,
    resultlen: Out<i32>,
) -> Result {
    let give = |text: &[u8]| resultlen.set(name.write(text, abi::MPI_MAX_OBJECT_NAME)?);
    if object.is_null() {
        return give(K::NULL_NAME.as_bytes());
    }
    // The standard wants an empty name after an error.
    give(b"")?;
    give(&cx.get(object, "the handle")?.metadata().name.borrow())
}
