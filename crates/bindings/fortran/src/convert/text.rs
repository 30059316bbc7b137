//! Strings, which Fortran pads with blanks and C ends with NUL.

use std::cell::Cell;
use std::ffi::c_char;
use std::{iter, ptr};

use super::{Argument, argument, is_root};
use crate::reference::Ref;
use crate::sentinels;

/// A string, or an array of strings of one length.
#[derive(Clone, Copy)]
pub struct Characters {
    first: Ref<u8>,
    len: usize,
}

impl Characters {
    /// Only the low half of the length is read, since gfortran before version 8 passes no more.
    pub fn new(first: Ref<u8>, len: usize) -> Self {
        Self { first, len: len as u32 as usize }
    }

    fn at<'a>(self, index: usize) -> &'a [Cell<u8>] {
        &self.first.elements((index + 1) * self.len)[index * self.len..]
    }

    fn address(self) -> *mut u8 {
        self.first.cast()
    }
}

/// A string for C.
pub struct Text(Vec<u8>);

impl Text {
    fn new(padded: &[Cell<u8>]) -> Self {
        let len = padded.iter().rposition(|byte| byte.get() != b' ').map_or(0, |last| last + 1);
        Self(padded[..len].iter().map(Cell::get).chain([0]).collect())
    }

    fn trimmed(padded: &[Cell<u8>]) -> Self {
        Self::new(&padded[padded.iter().take_while(|byte| byte.get() == b' ').count()..])
    }

    pub fn c(&mut self) -> *mut c_char {
        self.0.as_mut_ptr().cast()
    }
}

pub fn text(string: Characters) -> Text {
    Text::new(string.at(0))
}

/// Without leading blanks either.
pub fn trimmed(string: Characters) -> Text {
    Text::trimmed(string.at(0))
}

/// Room for any string that C writes. Fortran's is cut or padded to fit, and is left alone if C writes none.
pub fn text_out(fortran: Characters) -> impl Argument<c_char> {
    let room = vec![b' '; fortran.len.max(abi::MPI_MAX_LIBRARY_VERSION_STRING as usize) + 1];
    argument(
        room,
        |room| room.as_mut_ptr().cast(),
        move |room| {
            let Some(len) = room.iter().position(|&byte| byte == 0) else { return };
            let padded = room[..len].iter().chain(iter::repeat(&b' '));
            fortran.at(0).iter().zip(padded).for_each(|(to, &from)| to.set(from));
        },
    )
}

/// The room in a string and then its length, in both of which only C counts the terminator.
pub fn room(fortran: Ref<i32>) -> impl Argument<i32> {
    let len = fortran.get();
    argument(
        len.saturating_add((len > 0).into()),
        |len| len,
        move |&len| {
            if len > 0 {
                fortran.set(len - 1);
            }
        },
    )
}

/// Pointers to what it owns, and then a null one. With no pointers at all it is itself null.
pub struct List<Owned, T> {
    _owned: Vec<Owned>,
    pointers: Vec<*mut T>,
}

impl<Owned, T> List<Owned, T> {
    const NULL: Self = Self { _owned: Vec::new(), pointers: Vec::new() };

    fn new(items: impl Iterator<Item = Owned>, lend: fn(&mut Owned) -> *mut T) -> Self {
        let mut owned: Vec<_> = items.collect();
        let pointers = owned.iter_mut().map(lend).chain([ptr::null_mut()]).collect();
        Self { _owned: owned, pointers }
    }

    pub fn c(&mut self) -> *mut *mut T {
        if self.pointers.is_empty() { ptr::null_mut() } else { self.pointers.as_mut_ptr() }
    }
}

type Strings = List<Text, c_char>;

/// Every `step`th string from `first` on, up to a blank one.
fn arguments(strings: Characters, first: usize, step: usize) -> Strings {
    let texts = (first..).step_by(step).map(|index| Text::trimmed(strings.at(index)));
    List::new(texts.take_while(|text| text.0 != [0]), Text::c)
}

fn count_at_root(count: Ref<i32>, root: Ref<i32>, comm: Ref<i32>) -> usize {
    if is_root(root, comm) { count.get().try_into().unwrap_or(0) } else { 0 }
}

pub fn argv(strings: Characters, root: Ref<i32>, comm: Ref<i32>) -> Strings {
    let is_used = !sentinels::argv_null::is(strings.address()) && is_root(root, comm);
    if is_used { arguments(strings, 0, 1) } else { List::NULL }
}

pub fn commands(strings: Characters, count: Ref<i32>, root: Ref<i32>, comm: Ref<i32>) -> Strings {
    List::new((0..count_at_root(count, root, comm)).map(|index| Text::trimmed(strings.at(index))), Text::c)
}

/// Each command has a row of the array.
pub fn argvs(
    strings: Characters,
    count: Ref<i32>,
    root: Ref<i32>,
    comm: Ref<i32>,
) -> List<Strings, *mut c_char> {
    if sentinels::argvs_null::is(strings.address()) {
        return List::NULL;
    }
    let count = count_at_root(count, root, comm);
    List::new((0..count).map(|row| arguments(strings, row, count)), List::c)
}
