//! Strings. They are bytes, as in C, so that a file's name or an argument arrives unchanged.

use std::ffi::{CStr, c_char};

use bstr::{BStr, ByteSlice};
use tutti_error::Result;

use super::{Argument, decoder};

decoder!(['a] *mut c_char => &'a BStr, |_, raw, it| {
    // SAFETY: the C caller vouches for a terminated string, for as long as the call lasts.
    Ok(unsafe { CStr::from_ptr(it.not_null(raw)?) }.to_bytes().as_bstr())
});

/// A list of strings that a null pointer ends. `MPI_ARGV_NULL` is an empty one.
#[derive(Default)]
pub struct Argv<'a>(pub Vec<&'a BStr>);

decoder!(['a] *mut *mut c_char => Argv<'a>, |_, raw, _| {
    // SAFETY: the C caller vouches for pointers up to a null one, and for a terminated string behind each.
    let string = |index| unsafe {
        let first = raw.add(index).read();
        (!first.is_null()).then(|| CStr::from_ptr(first).to_bytes().as_bstr())
    };
    Ok(if raw.is_null() { Argv::default() } else { Argv((0..).map_while(string).collect()) })
});

/// Room for a string.
#[derive(Clone, Copy)]
pub struct TextOut {
    first: *mut c_char,
    argument: &'static Argument,
}

decoder!([] *mut c_char => TextOut, |_, first, argument| Ok(TextOut { first, argument }));
decoder!([] *mut c_char => Option<TextOut>, |_, first, argument| {
    Ok((!first.is_null()).then_some(TextOut { first, argument }))
});

impl TextOut {
    /// Writes as much of the text as fits in `room` bytes with its terminator, and gives that length.
    /// With no room, nothing is written and the pointer may be null.
    pub fn write(self, text: impl AsRef<[u8]>, room: i32) -> Result<i32> {
        let Ok(limit) = usize::try_from(i64::from(room) - 1) else { return Ok(0) };
        let (first, text) = (self.argument.not_null(self.first)?.cast::<u8>(), text.as_ref());
        let len = text.len().min(limit);
        // SAFETY: the C caller vouches for `room` bytes.
        unsafe {
            first.copy_from(text.as_ptr(), len);
            first.add(len).write(0);
        }
        Ok(len as i32)
    }
}
