//! A contiguous copy of an array section, which C works on in its place.

use std::cell::UnsafeCell;
use std::ptr;

use crate::descriptor::Section;

/// As aligned as any Fortran type.
type Block = u128;

pub struct Scratch {
    section: Section,
    /// What C reads and writes.
    data: Box<[UnsafeCell<Block>]>,
    /// What `data` held when it last agreed with the section, if C may write it. A receive may fill only a part,
    /// and the program may change the rest meanwhile, so only what differs from this is written back.
    agreed: Option<Box<[u8]>>,
}

// SAFETY: the standard lets any thread complete an operation, and the buffer is the operation's until then.
unsafe impl Send for Scratch {}

impl Scratch {
    pub fn new(section: Section, is_written: bool) -> Self {
        let size = section.size();
        let data = (0..size.div_ceil(size_of::<Block>())).map(|_| UnsafeCell::new(0)).collect();
        let mut scratch = Self { section, data, agreed: is_written.then(|| vec![0; size].into()) };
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
        if let Some(agreed) = &mut self.agreed {
            // SAFETY: both are as long as the section.
            unsafe { ptr::copy_nonoverlapping(data, agreed.as_mut_ptr(), agreed.len()) };
        }
    }

    /// Copies out what C has written so far.
    pub fn write_back(&mut self) {
        let (data, run) = (self.first(), self.section.run);
        let Some(agreed) = &mut self.agreed else { return };
        self.section.for_each_run(|to, offset| {
            for (index, agreed) in agreed[offset..offset + run].iter_mut().enumerate() {
                // SAFETY: as in `read`.
                unsafe {
                    let byte = data.add(offset + index).read();
                    if byte != *agreed {
                        *agreed = byte;
                        to.add(index).write(byte);
                    }
                }
            }
        });
    }
}
