//! `MPI_Register_datarep`, and calling what it is given.

use std::rc::Rc;

use bstr::BStr;
use tutti_datatype::Predefined;
use tutti_error::{Result, bail, ensure, error};
use tutti_io::{Callbacks, Conversion, Data};
use tutti_objects::{Datatype, lock};

use super::datatype::named_handle;
use crate::args::Callback;
use crate::entry::Call;
use crate::handle::Handle;
use crate::state::{Guarded, Mpi};

type ConversionFunction<Count> =
    unsafe extern "C" fn(*mut u8, Handle<Datatype>, Count, *mut u8, i64, usize) -> i32;
type ExtentFunction = unsafe extern "C" fn(Handle<Datatype>, *mut i64, usize) -> i32;

pub fn register_datarep(
    cx: &Call,
    datarep: &BStr,
    read_conversion_fn: Callback,
    write_conversion_fn: Callback,
    dtype_file_extent_fn: Callback,
    extra_state: usize,
) -> Result {
    let (len, longest) = (datarep.len(), abi::MPI_MAX_DATAREP_STRING as usize - 1);
    ensure!((1..=longest).contains(&len), Arg, "datarep has {len} characters, but must have 1 to {longest}");
    // SAFETY: the standard gives the argument this type.
    let extent = unsafe { dtype_file_extent_fn.function::<ExtentFunction>() };
    let extent = extent.ok_or_else(|| error!(Arg, "dtype_file_extent_fn is null, but must be a function"))?;
    let (conversion, most): (fn(_, _) -> _, _) = if cx.routine.large {
        (conversion::<i64>, i64::MAX as u64)
    } else {
        (conversion::<i32>, i32::MAX as u64)
    };
    let (read, write) =
        (conversion(read_conversion_fn, extra_state), conversion(write_conversion_fn, extra_state));
    let extent = Box::new(move |basic| file_extent(extent, basic, extra_state));
    cx.datareps.register(datarep, Callbacks { read, write, extent, most })
}

/// Nothing, for `MPI_CONVERSION_FN_NULL`.
fn conversion<Count: TryFrom<u64> + Send + 'static>(
    callback: Callback,
    extra_state: usize,
) -> Option<Conversion> {
    // SAFETY: the standard gives the argument this type, with the count of the routine that was called.
    let function = unsafe { callback.function::<ConversionFunction<Count>>() }?;
    Some(Box::new(move |data: &Data, count, position, filebuf| {
        let count =
            count.try_into().map_err(|_| error!(ValueTooLarge, "{count} items are too many to convert"))?;
        let (datatype, base, filebuf) = (Guarded::new(&data.datatype), data.base as usize, filebuf as usize);
        let code = lock::unlocked(|| {
            // The user may have freed the handle since a nonblocking access started.
            let handle = Mpi::with(|mpi| mpi.register(Rc::clone(datatype.get(mpi))))?;
            // SAFETY: the user vouches for the function, and both buffers hold these items.
            let code =
                unsafe { function(base as _, handle, count, filebuf as _, position as i64, extra_state) };
            Mpi::with(|mpi| mpi.release(handle));
            Ok(code)
        })?;
        ensure!(code == abi::MPI_SUCCESS, Conversion, "the conversion function returned {code}");
        Ok(())
    }))
}

fn file_extent(function: ExtentFunction, basic: Predefined, extra_state: usize) -> Result<usize> {
    let (name, mut extent) = (basic.name(), 0);
    let handle = named_handle(basic).unwrap_or(Handle::NULL);
    // SAFETY: the user vouches for the function.
    let code = lock::unlocked(|| unsafe { function(handle, &mut extent, extra_state) });
    ensure!(code == abi::MPI_SUCCESS, Conversion, "dtype_file_extent_fn returned {code} for {name}");
    match extent {
        1.. => Ok(extent as usize),
        _ if extent == abi::MPI_UNDEFINED.into() => {
            bail!(ValueTooLarge, "the file extent of {name} is too large")
        }
        _ => bail!(Conversion, "dtype_file_extent_fn gave {extent} for {name}, but must give 1 or more"),
    }
}
