//! Reading and writing files. Each function is one row of choices.

use std::rc::Rc;

use tutti_error::Result;
use tutti_io::{Access, Coordination, Data, Direction, File, Position};
use tutti_objects::Request;

pub use self::{
    end as file_read_all_end, end as file_read_at_all_end, end as file_read_ordered_end,
    end as file_write_all_end, end as file_write_at_all_end, end as file_write_ordered_end,
};
use crate::args::{Address, Out, StatusOut, TriedElements};
use crate::entry::Call;
use crate::handle::Handle;

type RequestOut = Out<Handle<Request>>;

/// Defines bodies that hand their choices to `$form`, followed by its own last parameters.
macro_rules! accesses {
    ($form:ident $last:tt: $($direction:ident $position:ident $(($offset:ident))? $who:ident as $name:ident,)+) => {
        $(accesses!($name = $form $last, $direction $position $(($offset))? $who);)+
    };
    ($name:ident = $form:ident ($($last:ident: $type:ty)?), $direction:ident $position:ident $(($offset:ident))? $who:ident) => {
        pub fn $name(
            cx: &Call,
            fh: Rc<File>,
            $($offset: i64,)?
            buf: TriedElements,
            $($last: $type)?
        ) -> Result {
            let position = Position::$position $(($offset))?;
            let access = Access { direction: Direction::$direction, position, coordination: Coordination::$who };
            $form(cx, fh, access, data(buf), $($last)?)
        }
    };
}

accesses! {
    blocking(status: StatusOut):
    Read  Explicit(offset) Independent as file_read_at,
    Read  Explicit(offset) Collective  as file_read_at_all,
    Read  Individual       Independent as file_read,
    Read  Individual       Collective  as file_read_all,
    Read  Shared           Independent as file_read_shared,
    Read  Shared           Collective  as file_read_ordered,
    Write Explicit(offset) Independent as file_write_at,
    Write Explicit(offset) Collective  as file_write_at_all,
    Write Individual       Independent as file_write,
    Write Individual       Collective  as file_write_all,
    Write Shared           Independent as file_write_shared,
    Write Shared           Collective  as file_write_ordered,
}

accesses! {
    nonblocking(request: RequestOut):
    Read  Explicit(offset) Independent as file_iread_at,
    Read  Explicit(offset) Collective  as file_iread_at_all,
    Read  Individual       Independent as file_iread,
    Read  Individual       Collective  as file_iread_all,
    Read  Shared           Independent as file_iread_shared,
    Write Explicit(offset) Independent as file_iwrite_at,
    Write Explicit(offset) Collective  as file_iwrite_at_all,
    Write Individual       Independent as file_iwrite,
    Write Individual       Collective  as file_iwrite_all,
    Write Shared           Independent as file_iwrite_shared,
}

accesses! {
    begin():
    Read  Explicit(offset) Collective as file_read_at_all_begin,
    Read  Individual       Collective as file_read_all_begin,
    Read  Shared           Collective as file_read_ordered_begin,
    Write Explicit(offset) Collective as file_write_at_all_begin,
    Write Individual       Collective as file_write_all_begin,
    Write Shared           Collective as file_write_ordered_begin,
}

fn data(buf: TriedElements) -> Result<Data> {
    let buf = buf.decode()?;
    Ok(Data { base: buf.address.base, count: buf.count, buffer: buf.buffer()?, datatype: buf.datatype })
}

fn blocking(_: &Call, fh: Rc<File>, access: Access, data: Result<Data>, status: StatusOut) -> Result {
    status.report(fh.access(access, data))
}

fn nonblocking(cx: &Call, fh: Rc<File>, access: Access, data: Result<Data>, request: RequestOut) -> Result {
    request.set(Handle::NULL)?;
    let activity = fh.start(access, data)?;
    request.give_active(cx, fh, activity)
}

fn begin(_: &Call, fh: Rc<File>, access: Access, data: Result<Data>) -> Result {
    fh.begin(access, data)
}

pub fn end(_: &Call, fh: Rc<File>, _: Address, status: StatusOut) -> Result {
    status.report(fh.end()?)
}
