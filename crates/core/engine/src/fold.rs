//! Reducing many operands at once, where they lie.

use tutti_coll::Fold;
use tutti_datatype::Kernel;

/// The bytes of each operand that are reduced before the next bytes of any. The partial results then stay in the first cache.
const STRIP: usize = 4 << 10;

#[repr(align(64))]
struct Strip(#[expect(dead_code, reason = "it is used by its address")] [u8; STRIP]);

/// The operands of one reduction, and the memory that it takes.
#[derive(Default)]
pub(crate) struct Operands {
    pub addresses: Vec<*const u8>,
    /// The results of the whole subtrees so far, largest first, and room for each.
    subtrees: Vec<*const u8>,
    strips: Vec<Strip>,
}

impl Operands {
    /// Reduces `len` bytes of each, in elements of `unit` bytes, which is a power of two.
    ///
    /// # Safety
    /// There is an operand. Each is readable, and is `into` or apart from it, and `into` is writable.
    #[inline(always)]
    pub unsafe fn reduce(&mut self, kernel: Kernel, unit: usize, fold: Fold, into: *mut u8, len: usize) {
        // SAFETY: passed on from the caller.
        unsafe {
            match self.addresses[..] {
                [only] => into.copy_from(only, len),
                [left, right] => kernel.apply(left, right, into, len >> unit.trailing_zeros()),
                _ => self.reduce_in_strips(kernel, unit, fold, into, len),
            }
        }
    }

    unsafe fn reduce_in_strips(
        &mut self,
        kernel: Kernel,
        unit: usize,
        fold: Fold,
        into: *mut u8,
        len: usize,
    ) {
        let (count, depth) = (self.addresses.len(), self.addresses.len().ilog2() as usize + 1);
        self.strips.reserve(depth);
        self.subtrees.resize(depth, std::ptr::null());
        let (strips, subtrees) = (self.strips.as_mut_ptr(), &mut self.subtrees[..]);
        for at in (0..len).step_by(STRIP) {
            let (elements, mut to_do) = (STRIP.min(len - at) >> unit.trailing_zeros(), count - 1);
            // Only the last result goes to `into`, which may be an operand.
            let mut combine = |left, right, strip: usize| {
                to_do -= 1;
                let result =
                    if to_do == 0 { into.wrapping_add(at) } else { strips.wrapping_add(strip).cast() };
                // SAFETY: the caller vouches for the operands and `into`, and there is a strip for each subtree.
                unsafe { kernel.apply(left, right, result, elements) };
                result.cast_const()
            };
            let mut height = 0;
            for (index, operand) in self.addresses.iter().enumerate() {
                let mut value = operand.wrapping_add(at);
                for _ in 0..index.trailing_ones() {
                    height -= 1;
                    value = combine(subtrees[height], value, height);
                }
                subtrees[height] = value;
                height += 1;
            }
            let whole = subtrees[..height].iter().copied().enumerate();
            match fold {
                Fold::Tree => {
                    whole.rev().reduce(|(_, right), (strip, left)| (strip, combine(left, right, strip)))
                }
                Fold::Prefix => whole.reduce(|(_, left), (_, right)| (0, combine(left, right, 0))),
            };
        }
    }
}
