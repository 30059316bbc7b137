//! The arrays of `ndarray` as buffers. Elements travel in logical order, whatever the strides.

use ndarray::{Array, ArrayView, ArrayViewMut, Dimension};
use tutti_error::Result;

use super::{Buffer, BufferMut, Element, Region};

fn axes(shape: &[usize], strides: &[isize]) -> Vec<(usize, isize)> {
    shape.iter().copied().zip(strides.iter().copied()).collect()
}

macro_rules! arrays {
    ($($array:ty),*; mut $($unique:ty),*) => {
        $(
            // SAFETY: the shape and the strides reach the array's own elements, which lie outside the value.
            unsafe impl<T: Element, D: Dimension> Buffer for $array {
                type Item = T;

                unsafe fn region(&self) -> Result<Region> {
                    // SAFETY: the caller's promise.
                    unsafe { Region::strided(self.as_ptr(), &axes(self.shape(), self.strides())) }
                }
            }
        )*
        $(
            // SAFETY: as above, and the elements are borrowed uniquely.
            unsafe impl<T: Element, D: Dimension> BufferMut for $unique {
                unsafe fn region_mut(&mut self) -> Result<Region> {
                    // SAFETY: the caller's promise.
                    unsafe { Region::strided(self.as_mut_ptr(), &axes(self.shape(), self.strides())) }
                }
            }
        )*
    };
}

arrays!(
    ArrayView<'_, T, D>, &Array<T, D>, ArrayViewMut<'_, T, D>, &mut Array<T, D>, Array<T, D>;
    mut ArrayViewMut<'_, T, D>, &mut Array<T, D>, Array<T, D>
);
