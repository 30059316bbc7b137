//! The instructions that differ between processors.

pub use chosen::*;

#[cfg(target_arch = "x86_64")]
mod chosen {
    use std::arch::x86_64::{__m128i, _mm_loadu_si128, _mm_mfence, _mm_sfence, _mm_stream_si128, _rdtsc};

    /// Whether [`stream`] goes around the caches.
    pub const CAN_STREAM: bool = true;

    /// The address of this thread's control block, which the psABI keeps at the start of `fs`.
    #[inline(always)]
    pub fn thread_id() -> usize {
        let id;
        // SAFETY: this only reads that word.
        unsafe {
            std::arch::asm!("mov {}, fs:0", out(reg) id, options(nostack, pure, nomem, preserves_flags))
        };
        id
    }

    /// Starts to fetch a cache line that is about to be written.
    #[inline(always)]
    pub fn prefetch_for_write(address: *const u8) {
        // SAFETY: a prefetch never faults. Processors that lack this one ignore it.
        unsafe {
            std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags))
        };
    }

    /// A fast counter, read once all earlier stores are done.
    pub fn settled_ticks() -> u64 {
        // SAFETY: every x86-64 processor has both instructions.
        unsafe {
            _mm_mfence();
            _rdtsc()
        }
    }

    /// Copies bytes to memory without taking their cache lines.
    ///
    /// # Safety
    /// As for `copy_nonoverlapping`, and `to` is aligned to a cache line.
    pub unsafe fn stream(from: *const u8, to: *mut u8, len: usize) {
        let whole = len & !63;
        // SAFETY: all accesses are within `len`, and the fence orders the stores before later ones.
        unsafe {
            for line in (0..whole).step_by(64) {
                let (from, to) = (from.add(line).cast::<__m128i>(), to.add(line).cast::<__m128i>());
                for part in 0..4 {
                    _mm_stream_si128(to.add(part), _mm_loadu_si128(from.add(part)));
                }
            }
            to.add(whole).copy_from_nonoverlapping(from.add(whole), len - whole);
            _mm_sfence();
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod chosen {
    pub const CAN_STREAM: bool = false;

    /// A number that no other living thread has.
    pub fn thread_id() -> usize {
        // SAFETY: this call has no conditions.
        unsafe { libc::pthread_self() as usize }
    }

    pub fn prefetch_for_write(_: *const u8) {}

    pub fn settled_ticks() -> u64 {
        0
    }

    pub unsafe fn stream(from: *const u8, to: *mut u8, len: usize) {
        // SAFETY: the caller's promise is the one that this needs.
        unsafe { to.copy_from_nonoverlapping(from, len) }
    }
}
