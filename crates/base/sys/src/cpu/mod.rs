//! The instructions that differ between processors, and the copies that are built from them.
//!
//! Each has a portable form. This module never knows what the bytes are.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(not(target_arch = "x86_64"), path = "portable.rs")]
mod chosen;

use std::ptr::copy_nonoverlapping;

pub use chosen::{
    CAN_STREAM, DWARF_FRAME_POINTER, DWARF_STACK_POINTER, change_valgrind_option, declare_written,
    hides_l3_caches, is_under_valgrind, kernel_copies_from, pipeline_depth, prefetch, prefetch_for_write,
    stream, thread_id, ticks,
};

/// From this length on, the C library's copy uses string instructions. On most of AMD's processors those are slow to take
/// lines from another core, and several times slower again between addresses that are a few bytes off a page apart.
const LONG: usize = 2048;

/// Copies bytes to where another core will read them.
///
/// # Safety
/// As for [`copy_nonoverlapping`].
#[inline(always)]
pub unsafe fn copy_out(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the terms are the same.
    unsafe { copy::<false>(from, to, len) }
}

/// Copies bytes that another core has written.
///
/// # Safety
/// As for [`copy_nonoverlapping`].
#[inline(always)]
pub unsafe fn copy_in(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the terms are the same.
    unsafe { copy::<true>(from, to, len) }
}

#[inline(always)]
unsafe fn copy<const INWARD: bool>(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: each arm copies exactly `len` bytes.
    unsafe {
        match len {
            8..=16 => ends::<8>(from, to, len),
            17..=32 => ends::<16>(from, to, len),
            4..=7 => ends::<4>(from, to, len),
            0 => {}
            LONG.. => chosen::copy_long::<INWARD>(from, to, len),
            _ => copy_nonoverlapping(from, to, len),
        }
    }
}

/// Copies from `N` to `2 * N` bytes, as two moves that may overlap.
#[inline(always)]
unsafe fn ends<const N: usize>(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: both moves lie within the `len` bytes.
    unsafe {
        copy_nonoverlapping(from, to, N);
        copy_nonoverlapping(from.add(len - N), to.add(len - N), N);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_move_their_bytes_and_no_others() {
        let source: Vec<u8> = (0..40_000_u32).map(|at| (at % 251) as u8 + 1).collect();
        let lens = (0..70).chain(LONG - 2..LONG + 260).chain([16 << 10, 33_333]);
        for (turn, len) in lens.enumerate() {
            for copy in [copy_in, copy_out] {
                let (from, to, mut room) = (turn % 67, turn * 7 % 129, vec![0; len + 256]);
                // SAFETY: both ranges lie within their vectors.
                unsafe { copy(source[from..].as_ptr(), room[to..].as_mut_ptr(), len) };
                assert_eq!(room[to..to + len], source[from..from + len]);
                assert!(room[..to].iter().chain(&room[to + len..]).all(|&byte| byte == 0));
            }
        }
    }
}
