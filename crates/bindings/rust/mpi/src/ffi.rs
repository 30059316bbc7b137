//! What calls of the C functions share: error codes, outputs, text, and handles that free themselves.
//!
//! A handle is *live* if its object exists and this thread may call MPI. A [`Handle`] always is.

use std::ffi::{CStr, CString, c_char, c_int};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tutti_error::{Class, Error, Result, error};

use crate::runtime::Runtime;
use crate::sys::*;

#[inline(always)]
pub fn check(code: c_int) -> Result {
    if code == MPI_SUCCESS { Ok(()) } else { Err(failure(code)) }
}

#[cold]
fn failure(code: c_int) -> Error {
    let (mut number, mut message) = (MPI_ERR_OTHER, [0; MPI_MAX_ERROR_STRING as usize]);
    // SAFETY: these may be called at any time, and the string has the room that the standard asks for.
    unsafe {
        MPI_Error_string(code, message.as_mut_ptr(), &mut 0);
        MPI_Error_class(code, &mut number);
    }
    let class = Class::ALL.iter().find(|&&class| number_of(class) == Some(number)).unwrap_or(&Class::Other);
    Error::new(*class, format_args!("{}", string(&message)))
}

/// The ABI's number for a class.
pub fn number_of(class: Class) -> Option<c_int> {
    tutti_abi::constants().find(|it| it.name == class.name()).map(|it| it.value as c_int)
}

/// The one output of a call.
#[inline]
pub fn output<T: Default>(call: impl FnOnce(*mut T) -> c_int) -> Result<T> {
    let mut value = T::default();
    check(call(&mut value))?;
    Ok(value)
}

/// The text that a call writes, given room for `longest` bytes and a terminator.
pub fn text_output(longest: c_int, call: impl FnOnce(*mut c_char) -> c_int) -> Result<String> {
    let mut text = vec![0; longest as usize + 1];
    check(call(text.as_mut_ptr()))?;
    Ok(string(&text))
}

fn string(text: &[c_char]) -> String {
    let bytes: Vec<_> = text.iter().map(|&byte| byte as u8).collect();
    CStr::from_bytes_until_nul(&bytes).unwrap_or_default().to_string_lossy().into_owned()
}

pub fn c_string(name: &str, text: impl AsRef<[u8]>) -> Result<CString> {
    let text = text.as_ref();
    CString::new(text).map_err(|_| error!(Arg, "{name} is \"{}\", but must have no NUL", text.escape_ascii()))
}

/// An argument that C takes as an `int`.
#[inline(always)]
pub fn int<N>(name: &str, value: N) -> Result<c_int>
where
    N: TryInto<c_int> + std::fmt::Display + Copy,
{
    value.try_into().map_err(move |_| error!(Arg, "{name} is {value}, but must fit in an i32"))
}

pub fn ints(name: &str, values: impl IntoIterator<Item = usize>) -> Result<Vec<c_int>> {
    values.into_iter().map(|value| int(name, value)).collect()
}

/// A rank that a call gave, unless it is `MPI_PROC_NULL` or `MPI_UNDEFINED`.
#[inline]
pub fn some_rank(rank: c_int) -> Option<usize> {
    rank.try_into().ok()
}

/// A panic ends the job, so nobody sees what it left behind a lock.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A kind of handle whose object can be freed without waiting for another rank.
pub trait Free: Copy {
    const FREE: unsafe extern "C" fn(*mut Self) -> c_int;
}

macro_rules! free {
    ($($handle:ty => $free:ident),*) => {$(
        impl Free for $handle {
            const FREE: unsafe extern "C" fn(*mut Self) -> c_int = $free;
        }
    )*};
}

free!(MPI_Comm => free_comm, MPI_Datatype => MPI_Type_free, MPI_Group => MPI_Group_free);
free!(MPI_Info => MPI_Info_free, MPI_Op => MPI_Op_free, MPI_Errhandler => MPI_Errhandler_free);

unsafe extern "C" fn free_comm(comm: *mut MPI_Comm) -> c_int {
    // SAFETY: the caller keeps the rules of `MPI_Comm_free`.
    unsafe {
        crate::error_handler::forget(*comm);
        MPI_Comm_free(comm)
    }
}

/// Frees an object when it is dropped. Whoever makes one sees to it that the handle is live until then.
pub struct Owner<H: Free>(pub H);

impl<H: Free> Drop for Owner<H> {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and nobody else frees it.
        unsafe { H::FREE(&mut self.0) };
    }
}

/// A live handle, which may own its object.
pub struct Handle<'m, H: Free, L> {
    pub raw: H,
    pub runtime: &'m Runtime<L>,
    pub is_owned: bool,
}

impl<'m, H: Free, L> Handle<'m, H, L> {
    #[inline]
    pub fn new(runtime: &'m Runtime<L>, raw: H, is_owned: bool) -> Self {
        Self { raw, runtime, is_owned }
    }

    /// The answer of a query that has one input and one output, which is not an array.
    pub fn get<T: Default>(&self, query: unsafe extern "C" fn(H, *mut T) -> c_int) -> Result<T> {
        // SAFETY: the handle is live.
        output(|answer| unsafe { query(self.raw, answer) })
    }
}

impl<H: Free, L> Drop for Handle<'_, H, L> {
    #[inline]
    fn drop(&mut self) {
        if self.is_owned {
            drop(Owner(self.raw));
        }
    }
}
