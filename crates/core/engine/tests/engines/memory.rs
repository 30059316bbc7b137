//! A user's buffer, which notices writes to its gaps, and any use after its operation has ended.

use tutti_datatype::{Buffer, Constructor, Predefined, TypeMap};

/// What memory holds where nothing has been written.
pub const BLANK: u8 = 0xa5;

pub struct Memory {
    bytes: Vec<u8>,
    len: usize,
    /// The data comes in elements of `unit` bytes, one every `stride`.
    unit: usize,
    pub stride: usize,
    pub map: TypeMap,
}

impl Memory {
    /// Holds `data` in elements of one or four bytes, with a gap after each if it is `scattered`.
    pub fn new(data: &[u8], unit: usize, scattered: bool) -> Self {
        let old = TypeMap::predefined(if unit == 1 { Predefined::Byte } else { Predefined::Uint32T });
        let stride = if scattered { 2 * unit } else { unit };
        let spaced = Constructor::Resized { lb: 0, extent: stride as i64, old: old.clone() };
        let map = if scattered { TypeMap::new(&spaced).unwrap() } else { old };
        map.commit();
        let mut bytes = vec![BLANK; data.len() / unit * stride + 64];
        for (place, element) in bytes.chunks_mut(stride).zip(data.chunks(unit)) {
            place[..unit].copy_from_slice(element);
        }
        Self { bytes, len: data.len(), unit, stride, map }
    }

    pub fn base(&mut self) -> *mut u8 {
        self.bytes.as_mut_ptr()
    }

    pub fn buffer(&mut self) -> Buffer {
        // SAFETY: the tests keep all their memory until their engines are empty.
        unsafe { Buffer::new(self.base(), self.len / self.unit, &self.map) }
    }

    /// Takes the data out, as a user may once an operation has ended, and leaves the memory blank.
    pub fn take(&mut self) -> Vec<u8> {
        let mut data = Vec::with_capacity(self.len);
        for place in self.bytes.chunks_mut(self.stride).take(self.len / self.unit) {
            data.extend(place[..self.unit].iter_mut().map(|byte| std::mem::replace(byte, BLANK)));
        }
        assert!(self.is_blank(), "a gap has been written");
        data
    }

    pub fn is_blank(&self) -> bool {
        self.bytes.iter().all(|&byte| byte == BLANK)
    }
}

pub fn noise(rng: &mut fastrand::Rng, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    rng.fill(&mut bytes);
    bytes
}
