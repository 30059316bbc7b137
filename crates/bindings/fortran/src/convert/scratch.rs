//! A contiguous copy of an array section, which C works on in its place.

use std::cell::UnsafeCell;
use std::ptr;

use crate::section::Section;

/// As aligned as any Fortran type.
type Block = u128;

pub struct Scratch {
    section: Section,
    /// What C reads and writes.
    data: Box<[UnsafeCell<Block>]>,
    /// What `data` held when it last agreed with the section, if C may write it. A receive may fill only a part,
    /// and the program may change the rest meanwhile, so only what differs from this is written back.
    baseline: Option<Box<[u8]>>,
}

impl Scratch {
    pub fn new(section: Section, is_written: bool) -> Self {
        let size = section.size();
        let data = (0..size.div_ceil(size_of::<Block>())).map(|_| UnsafeCell::new(0)).collect();
        let mut scratch = Self { section, data, baseline: is_written.then(|| vec![0; size].into()) };
        scratch.read();
        scratch
    }

    pub fn first(&self) -> *mut u8 {
        UnsafeCell::raw_get(self.data.as_ptr()).cast()
    }

    /// Copies the section in.
    pub fn read(&mut self) {
        let (data, run) = (self.first(), self.section.run);
        // SAFETY: Fortran vouches for each run, and `data` has room for them all.
        let copy = |from, offset, len| unsafe { ptr::copy_nonoverlapping(from, data.add(offset), len) };
        // A length that the compiler knows makes a move, not a call.
        match run {
            4 => self.section.for_each_run(|from, offset| copy(from, offset, 4)),
            8 => self.section.for_each_run(|from, offset| copy(from, offset, 8)),
            _ => self.section.for_each_run(|from, offset| copy(from, offset, run)),
        }
        if let Some(baseline) = &mut self.baseline {
            // SAFETY: both are as long as the section.
            unsafe { ptr::copy_nonoverlapping(data, baseline.as_mut_ptr(), baseline.len()) };
        }
    }

    /// Copies out what C has written so far.
    pub fn write_back(&mut self) {
        // A word lies within one element, since another thread may be at work on the next.
        match self.section.element_size.trailing_zeros() {
            0 => self.write_back_in::<u8>(),
            1 => self.write_back_in::<u16>(),
            2 => self.write_back_in::<u32>(),
            _ => self.write_back_in::<u64>(),
        }
    }

    fn write_back_in<Word: Copy + PartialEq>(&mut self) {
        let (data, run) = (self.first(), self.section.run);
        let Some(baseline) = self.baseline.as_mut().map(|baseline| baseline.as_mut_ptr()) else { return };
        self.section.for_each_run(|to, offset| {
            for at in (0..run / size_of::<Word>()).map(|word| word * size_of::<Word>()) {
                // SAFETY: as in `read`, and a run is a whole number of words.
                unsafe { merge::<Word>(data.add(offset + at), baseline.add(offset + at), to.add(at)) };
            }
        });
    }
}

/// Gives the section those bytes of one word that C has changed.
///
/// # Safety
///
/// A word lies at each address.
#[inline(always)]
unsafe fn merge<Word: Copy + PartialEq>(data: *mut u8, baseline: *mut u8, section: *mut u8) {
    // SAFETY: the caller vouches for a word at each.
    unsafe {
        let (new, old) = (data.cast::<Word>().read_unaligned(), baseline.cast::<Word>().read_unaligned());
        if new == old {
            return;
        }
        if section.cast::<Word>().read_unaligned() == old {
            section.cast::<Word>().write_unaligned(new);
        } else {
            let new = (&raw const new).cast::<u8>();
            for byte in (0..size_of::<Word>()).filter(|&byte| *new.add(byte) != *baseline.add(byte)) {
                *section.add(byte) = *new.add(byte);
            }
        }
        baseline.cast::<Word>().write_unaligned(new);
    }
}
