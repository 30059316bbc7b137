//! x86-64.

use std::arch::asm;
use std::arch::x86_64::{__cpuid, __m128i, __m256i, _mm_loadu_si128, _mm_sfence, _mm_stream_si128, _rdtsc};
use std::sync::LazyLock;

/// Whether [`stream`] goes around the caches.
pub const CAN_STREAM: bool = true;

/// The number of `rbp` in debug information.
pub const DWARF_FRAME_POINTER: Option<u16> = Some(6);
/// That of `rsp`.
pub const DWARF_STACK_POINTER: Option<u16> = Some(7);

static IS_INTEL: LazyLock<bool> = LazyLock::new(|| __cpuid(0).ebx.to_le_bytes() == *b"Genu");

/// From this length on, the string instructions of AMD's family 1Ah (Zen 5) beat any loop between cores. They have
/// more lines on their way at once, but are slow to start.
const LONG_STRING: usize = 8 << 10;

static HAS_FAST_LONG_STRINGS: LazyLock<bool> = LazyLock::new(|| {
    let signature = __cpuid(1).eax;
    !*IS_INTEL && (signature >> 8 & 0xf) + (signature >> 20 & 0xff) >= 0x1a
});

/// Into how many fragments to cut a message, so that one core reads while another writes.
#[inline]
pub fn pipeline_depth() -> usize {
    if *HAS_FAST_LONG_STRINGS { 2 } else { 4 }
}

/// From this length on, one copy by the kernel is faster than two through shared memory, when two cores share the work.
///
/// The kernel copies with string instructions. AMD's take three times as long over lines that another core has just
/// written, and lose at every length.
pub fn kernel_copies_from() -> usize {
    if *IS_INTEL { 0 } else { usize::MAX }
}

/// A number that no other living thread has: the address of its control block, which the psABI keeps at the
/// start of `fs`.
#[inline(always)]
pub fn thread_id() -> usize {
    let id;
    // SAFETY: this only reads that word.
    unsafe { asm!("mov {}, fs:0", out(reg) id, options(nostack, pure, nomem, preserves_flags)) };
    id
}

/// Starts to fetch a cache line that is about to be written.
#[inline(always)]
pub fn prefetch_for_write(address: *const u8) {
    // SAFETY: a prefetch never faults. Processors that lack this one ignore it.
    unsafe { asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags)) };
}

/// Starts to fetch a cache line that is about to be read.
#[inline(always)]
pub fn prefetch(address: *const u8) {
    // SAFETY: a prefetch never faults.
    unsafe { asm!("prefetcht0 [{}]", in(reg) address, options(nostack, readonly, preserves_flags)) };
}

/// A fast counter, where the processor has one.
#[inline(always)]
pub fn ticks() -> Option<u64> {
    // SAFETY: every x86-64 processor has the instruction.
    Some(unsafe { _rdtsc() })
}

/// Whether two cores may have different L3 caches, whatever the kernel says. AMD's processors have many, and a hypervisor
/// may move a virtual core between them. From Zen 5 on that does not matter, as its string instructions are as fast
/// as streaming stores to a far core.
pub fn hides_l3_caches() -> bool {
    static IS_VIRTUAL: LazyLock<bool> = LazyLock::new(|| __cpuid(1).ecx >> 31 == 1);
    !*IS_INTEL && !*HAS_FAST_LONG_STRINGS && *IS_VIRTUAL
}

/// Copies bytes to memory without taking their cache lines.
///
/// # Safety
/// As for `copy_nonoverlapping`.
pub unsafe fn stream(from: *const u8, to: *mut u8, len: usize) {
    let head = to.align_offset(64).min(len);
    let whole = head + ((len - head) & !63);
    // SAFETY: all accesses are within `len`, and the fence orders the stores before later ones.
    unsafe {
        to.copy_from_nonoverlapping(from, head);
        for line in (head..whole).step_by(64) {
            let (from, to) = (from.add(line).cast::<__m128i>(), to.add(line).cast::<__m128i>());
            for part in 0..4 {
                _mm_stream_si128(to.add(part), _mm_loadu_si128(from.add(part)));
            }
        }
        to.add(whole).copy_from_nonoverlapping(from.add(whole), len - whole);
        _mm_sfence();
    }
}

/// Tells Valgrind's memcheck that bytes count as written, since it cannot see another process write them.
pub fn declare_written(bytes: *mut u8, len: usize) {
    const MAKE_MEM_DEFINED: usize = 0x4d43_0002;
    ask_valgrind([MAKE_MEM_DEFINED, bytes as usize, len, 0, 0, 0]);
}

/// Whether Valgrind runs this process.
pub fn is_under_valgrind() -> bool {
    const RUNNING_ON_VALGRIND: usize = 0x1001;
    ask_valgrind([RUNNING_ON_VALGRIND, 0, 0, 0, 0, 0]) != 0
}

/// Gives Valgrind one of the options that may change while it runs.
pub fn change_valgrind_option(option: &std::ffi::CStr) {
    const CLO_CHANGE: usize = 0x1203;
    ask_valgrind([CLO_CHANGE, option.as_ptr() as usize, 0, 0, 0, 0]);
}

/// Gives 0 on a real processor.
fn ask_valgrind(request: [usize; 6]) -> usize {
    let mut answer = 0;
    // SAFETY: this is Valgrind's client request, which on a real processor changes only the flags.
    unsafe {
        asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") &request, inout("rdx") answer, options(nostack, readonly),
        );
    }
    answer
}

/// As `copy_nonoverlapping`, for at least two [`Block`]s. It is `INWARD` if another core has written them.
#[inline(never)]
pub unsafe fn copy_long<const INWARD: bool>(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the terms are the same, and the processor has been asked.
    unsafe {
        match INWARD {
            _ if len >= LONG_STRING && *HAS_FAST_LONG_STRINGS => asm!(
                "rep movsb", inout("rsi") from => _, inout("rdi") to => _, inout("rcx") len => _,
                options(nostack, preserves_flags),
            ),
            // Intel's string instructions take a line without reading it first, which no loop can.
            _ if *IS_INTEL || !is_x86_feature_detected!("avx2") => to.copy_from_nonoverlapping(from, len),
            // AMD's cores keep more lines on their way from a far core if they read at two places.
            true => copy_blocks::<2>(from, to, len),
            false => copy_blocks::<1>(from, to, len),
        }
    }
}

type Block = [__m256i; 4];

/// The first and the last block lie where they may, and those between are aligned where they are written.
#[target_feature(enable = "avx2")]
unsafe fn copy_blocks<const STREAMS: usize>(from: *const u8, to: *mut u8, len: usize) {
    const BLOCK: usize = size_of::<Block>();
    // SAFETY: every block lies within the `len` bytes.
    let copy = |at: usize| unsafe {
        let (from, to) = (from.add(at).cast::<__m256i>(), to.add(at).cast::<__m256i>());
        let block: Block = std::array::from_fn(|part| from.add(part).read_unaligned());
        (0..4).for_each(|part| to.add(part).write_unaligned(block[part]));
    };
    let head = to.align_offset(64);
    if head > 0 {
        copy(0);
    }
    let stretch = (len - head) / (STREAMS * BLOCK) * BLOCK;
    for at in (head..head + stretch).step_by(BLOCK) {
        (0..STREAMS).for_each(|stream| copy(at + stream * stretch));
    }
    (head + STREAMS * stretch..len).step_by(BLOCK).for_each(|at| copy(at.min(len - BLOCK)));
}
