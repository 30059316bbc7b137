//! Decoding C's arguments. A body or a fast path asks for a parameter by type, and gets it checked.
//!
//! | C passes | A body may take |
//! |---|---|
//! | an integer | `i32`, `i64`; `u32`, `usize` (not negative); `bool`; [`Dest`], `Source`, [`RecvTag`], `Root` |
//! | a handle | `Rc<K>`; `Option<Rc<K>>` (may be the null handle); [`Handle`](crate::handle::Handle) (unchecked) |
//! | a pointer to one value | [`Out`], `Option<Out>` (may be null), [`CountOut`], [`StatusOut`], [`StatusCell`] |
//! | an array | [`Array`], [`Integers`] (of either width), [`StatusesOut`] |
//! | text | `&BStr`, [`Argv`], [`TextOut`] |
//! | data or a function | [`Address`], [`Callback`] |
//! | several that belong together | [`Elements`], [`Varied`], [`Operands`], [`Packed`], [`Target`], [`Requests`], [`ToolText`] |
//! | what some calls ignore | [`Lazy`] of any of these |
//! | what all ranks must hear of if it is wrong | `Result` of any of these |
//!
//! Only a shim makes these wrappers, from what a C caller has promised is valid by the standard. That promise,
//! with the lengths that the standard gives, is what their safe methods rest on.

mod form;
mod groups;
mod memory;
mod packed;
mod pointers;
mod scalars;
mod status;
mod text;

pub use form::Form;
pub use groups::*;
pub use memory::{Address, Callback};
pub use packed::{Packed, Representation};
pub use pointers::{Array, CountOut, Integers, Out};
pub use scalars::{Dest, RecvTag};
pub use status::{StatusCell, StatusOut, StatusesOut, read_status};
pub use text::{Argv, TextOut};
use tutti_error::{Class, Error, Result};

use crate::entry::Call;

/// A parameter, as far as an error message needs it.
pub struct Argument {
    pub name: &'static str,
    /// The class of the error for a bad value.
    pub class: Class,
}

impl Argument {
    #[cold]
    pub fn wrong(&self, value: impl std::fmt::Display, right: &str) -> Error {
        Error::new(self.class, format_args!("{} is {value}, but must be {right}", self.name))
    }

    #[cold]
    fn null(&self) -> Error {
        self.wrong("null", "a valid address")
    }

    #[inline(always)]
    fn not_null<T>(&self, pointer: *mut T) -> Result<*mut T> {
        if pointer.is_null() { Err(self.null()) } else { Ok(pointer) }
    }
}

/// An argument that is decoded only once the body knows that it matters.
pub type Lazy<'a, T> = &'a dyn Fn() -> Result<T>;

/// What a body can ask for where C passes an `R`. `Cx` is what looks up handles.
pub trait Decode<R, Cx = Call>: Sized {
    /// # Safety
    /// `raw` is what the standard requires of the argument, or a null pointer, or any handle.
    unsafe fn decode(cx: &Cx, raw: R, argument: &'static Argument) -> Result<Self>;
}

/// # Safety
/// As for [`Decode::decode`].
#[inline(always)]
pub unsafe fn decode<R, Cx, T: Decode<R, Cx>>(cx: &Cx, raw: R, argument: &'static Argument) -> Result<T> {
    // SAFETY: passed on from the caller.
    unsafe { T::decode(cx, raw, argument) }
}

/// What a fast path can ask for where C passes an `R`. It is checked as by [`Decode`], but no error is made.
pub trait Check<R>: Sized {
    /// # Safety
    /// As for [`Decode::decode`].
    unsafe fn check(raw: R, argument: &'static Argument) -> Option<Self>;
}

/// Implements [`Decode`]: `decoder!([generics] Raw => Decoded, |cx: Call, raw, argument| result)`, with `_` if any context will do.
macro_rules! decoder {
    ([$($($generics:tt)+)?] $raw:ty => $decoded:ty, |_, $value:pat_param, $argument:pat_param| $body:expr) => {
        $crate::args::decoder!([$($($generics)+,)? Cx] $raw => $decoded, |_: Cx, $value, $argument| $body);
    };
    ([$($generics:tt)*] $raw:ty => $decoded:ty, |$cx:tt: $context:ty, $value:pat_param, $argument:pat_param| $body:expr) => {
        impl<$($generics)*> $crate::args::Decode<$raw, $context> for $decoded {
            #[inline(always)]
            unsafe fn decode(
                $cx: &$context,
                $value: $raw,
                $argument: &'static $crate::args::Argument,
            ) -> tutti_error::Result<Self> {
                $body
            }
        }
    };
}
pub(crate) use decoder;

/// Implements [`Check`] and [`Decode`] by one test: `checker!([generics] Raw => Checked, |raw, argument| option, error)`,
/// or `|raw, argument| value` if nothing can be wrong.
macro_rules! checker {
    ([$($generics:tt)*] $raw:ty => $checked:ty, |$value:ident, $argument:pat_param| $test:expr, $error:expr) => {
        impl<$($generics)*> $crate::args::Check<$raw> for $checked {
            #[inline(always)]
            #[allow(unused_variables, reason = "only the error may need the argument")]
            unsafe fn check($value: $raw, $argument: &'static $crate::args::Argument) -> Option<Self> {
                $test
            }
        }
        $crate::args::decoder!([$($generics)*] $raw => $checked, |_, $value, $argument| $test.ok_or_else(|| $error));
    };
    ([$($generics:tt)*] $raw:ty => $checked:ty, |$value:ident, $argument:pat_param| $body:expr) => {
        checker!([$($generics)*] $raw => $checked, |$value, $argument| Some($body), unreachable!());
    };
}
pub(crate) use checker;

decoder!([R, T: Decode<R>] R => Result<T>, |cx: Call, raw, it| {
    // SAFETY: passed on from the caller.
    Ok(unsafe { decode(cx, raw, it) })
});
