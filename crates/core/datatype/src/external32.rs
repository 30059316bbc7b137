//! The standard's portable representation: big-endian, unaligned, and of fixed sizes.

use crate::long_double::{LongDouble, Quad};
use crate::predefined::{Kind, Scalar};
use crate::{Predefined, TypeMap};

/// The size of one element in external32, which never exceeds its native size.
pub fn external_size(map: &TypeMap) -> usize {
    map.shape().external_size
}

/// Writes `count` elements at `base` to `to` in external32.
///
/// # Safety
/// The elements' data is readable, and `to` has room for `count * external_size(map)` other bytes.
pub unsafe fn pack_external(base: *const u8, count: usize, map: &TypeMap, to: *mut u8) {
    // SAFETY: the caller vouches for both sides, and packing only reads `base`.
    unsafe { Stream::<true>(to).elements(base.cast_mut(), count, map) }
}

/// Reads `count` elements at `base` from external32 at `from`.
///
/// # Safety
/// The elements' data is writable, and `from` holds `count * external_size(map)` other bytes.
pub unsafe fn unpack_external(base: *mut u8, count: usize, map: &TypeMap, from: *const u8) {
    // SAFETY: the caller vouches for both sides, and unpacking only reads `from`.
    unsafe { Stream::<false>(from.cast_mut()).elements(base, count, map) }
}

/// The next byte of external32, which is written if `PACK` and otherwise read. The methods need the data
/// that they name, and its length in the stream, to be valid for that.
struct Stream<const PACK: bool>(*mut u8);

impl<const PACK: bool> Stream<PACK> {
    unsafe fn elements(&mut self, base: *mut u8, count: usize, map: &TypeMap) {
        // SAFETY: each array is the next of the caller's data.
        map.for_each_array(0, count, &mut |at, len, basic| unsafe {
            self.basic(base.wrapping_offset(at), len, basic)
        });
    }

    #[inline(never)]
    unsafe fn basic(&mut self, at: *mut u8, count: usize, basic: Predefined) {
        let width = basic.scalar().size();
        let count = count * (basic.size() / width);
        macro_rules! convert {
            ($native:ty as $external:ty) => {
                convert!($native as $external, |it| it as _, |it| it as _)
            };
            ($native:ty as $external:ty, $encode:expr, $decode:expr) => {
                self.convert::<$native, _>(
                    at,
                    count,
                    |it| <$external>::to_be_bytes($encode(it)),
                    |bytes| $decode(<$external>::from_be_bytes(bytes)),
                )
            };
        }
        macro_rules! by_width {
            ($($rule:tt)*) => {
                match width {
                    1 => convert!(u8 as u8 $($rule)*),
                    2 => convert!(u16 as u16 $($rule)*),
                    4 => convert!(u32 as u32 $($rule)*),
                    8 => convert!(u64 as u64 $($rule)*),
                    _ => convert!(u128 as u128 $($rule)*),
                }
            };
        }
        // SAFETY: each arm reads and writes numbers of this type's native and external widths.
        unsafe {
            match (basic, basic.kind()) {
                (Predefined::Long, _) => convert!(i64 as i32),
                (Predefined::UnsignedLong, _) => convert!(u64 as u32),
                (Predefined::Wchar, _) => convert!(u32 as u16),
                (_, Kind::Logical(_)) => by_width!(, truth, truth),
                _ if basic.scalar() == Scalar::LongDouble => {
                    convert!(LongDouble as u128, |it| LongDouble::to_quad(it).0, |it| LongDouble::from_quad(
                        Quad(it)
                    ));
                }
                _ => by_width!(),
            }
        }
    }

    unsafe fn convert<T, const N: usize>(
        &mut self,
        at: *mut u8,
        count: usize,
        encode: impl Fn(T) -> [u8; N],
        decode: impl Fn([u8; N]) -> T,
    ) {
        let (native, external) = (at.cast::<T>(), self.0.cast::<[u8; N]>());
        for index in 0..count {
            // SAFETY: the caller vouches for `count` numbers on each side.
            unsafe {
                if PACK {
                    external.add(index).write(encode(native.add(index).read_unaligned()));
                } else {
                    native.add(index).write_unaligned(decode(external.add(index).read()));
                }
            }
        }
        self.0 = self.0.wrapping_add(count * N);
    }
}

/// Any bits but zero mean true, but compilers rely on true being 1.
fn truth<T: From<bool> + PartialEq>(value: T) -> T {
    T::from(value != T::from(false))
}
