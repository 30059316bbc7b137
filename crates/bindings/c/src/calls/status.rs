//! Reading, setting and converting statuses.

use std::rc::Rc;

use tutti_error::{Result, error};
use tutti_objects::{Datatype, Status};

pub use self::{
    copy_status as status_c2f, copy_status as status_c2f08, copy_status as status_f2c,
    copy_status as status_f2f08, copy_status as status_f082c, copy_status as status_f082f,
};
pub use self::{get_elements as get_elements_x, status_set_elements as status_set_elements_x};
use crate::args::{CountOut, Out, StatusCell};
use crate::entry::Call;

fn set_or_undefined(out: CountOut, count: Option<impl TryInto<i64>>) -> Result {
    count.map_or_else(|| out.set(abi::MPI_UNDEFINED), |count| out.set(count))
}

pub fn get_count(_: &Call, status: Status, datatype: Rc<Datatype>, count: CountOut) -> Result {
    let size = datatype.map.size();
    set_or_undefined(count, status.len.is_multiple_of(size).then(|| status.len / size.max(1)))
}

pub fn get_elements(_: &Call, status: Status, datatype: Rc<Datatype>, count: CountOut) -> Result {
    set_or_undefined(count, datatype.map.elements(status.len))
}

pub fn test_cancelled(_: &Call, status: Status, flag: Out<i32>) -> Result {
    flag.set(status.cancelled)
}

pub fn status_get_source(_: &Call, status: StatusCell, source: Out<i32>) -> Result {
    source.set(status.get().source)
}

pub fn status_get_tag(_: &Call, status: StatusCell, tag: Out<i32>) -> Result {
    tag.set(status.get().tag)
}

pub fn status_get_error(_: &Call, status: StatusCell, error: Out<i32>) -> Result {
    error.set(status.get().error)
}

pub fn status_set_source(_: &Call, status: StatusCell, source: i32) -> Result {
    status.update(|old| abi::Status { source, ..old });
    Ok(())
}

pub fn status_set_tag(_: &Call, status: StatusCell, tag: i32) -> Result {
    status.update(|old| abi::Status { tag, ..old });
    Ok(())
}

pub fn status_set_error(_: &Call, status: StatusCell, error: i32) -> Result {
    status.update(|old| abi::Status { error, ..old });
    Ok(())
}

pub fn status_set_cancelled(_: &Call, status: StatusCell, cancelled: bool) -> Result {
    status.update(|old| abi::Status { internal: abi::Internal::new(old.internal.bytes(), cancelled), ..old });
    Ok(())
}

pub fn status_set_elements(_: &Call, status: StatusCell, datatype: Rc<Datatype>, count: usize) -> Result {
    let len = datatype.map.bytes_of_elements(count as u64).ok_or_else(|| {
        error!(Count, "count is {count}, but no message holds so many basic elements of {:?}", datatype.map)
    })?;
    status.update(|old| abi::Status { internal: abi::Internal::new(len, old.internal.cancelled()), ..old });
    Ok(())
}

/// A status is laid out alike in C and in both of Fortran's forms.
pub fn copy_status(_: &Call, from: StatusCell, to: StatusCell) -> Result {
    to.set(from.get());
    Ok(())
}
