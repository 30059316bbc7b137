//! Telling ThreadSanitizer and Valgrind what they cannot see of a library that was not built for them.
//!
//! ThreadSanitizer sees this library's calls of `memcpy` and `malloc`, but not the atomics that order them.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::io::Write;
use std::mem::transmute;
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use crate::{cpu, dynamic, fd, memory};

static ACQUIRE: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
static RELEASE: AtomicPtr<c_void> = AtomicPtr::new(null_mut());

/// Whether ThreadSanitizer watches this process. If so, it hears from now on of [`note_acquire`] and [`note_release`].
pub fn detect_thread_sanitizer() -> bool {
    [(&RELEASE, c"__tsan_release"), (&ACQUIRE, c"__tsan_acquire")].into_iter().all(|(function, name)| {
        dynamic::symbol(name).inspect(|found| function.store(found.as_ptr(), Relaxed)).is_some()
    })
}

/// This thread has just taken one of the library's locks. They all count as one, since threads also hand data over between them.
#[inline(always)]
pub fn note_acquire() {
    note(&ACQUIRE);
}

/// This thread is about to release one.
#[inline(always)]
pub fn note_release() {
    note(&RELEASE);
}

#[inline(always)]
fn note(function: &AtomicPtr<c_void>) {
    if let Some(function) = NonNull::new(function.load(Relaxed)) {
        std::hint::cold_path();
        // SAFETY: both functions take an address, which only names the lock.
        unsafe {
            transmute::<NonNull<c_void>, extern "C" fn(*const c_void)>(function)((&raw const ACQUIRE).cast())
        }
    }
}

/// Runs the work of one of the library's own threads, whose accesses ThreadSanitizer is to ignore.
pub(crate) fn unwatched(work: impl FnOnce()) {
    let annotate = |name: &CStr| {
        if let Some(function) = (!ACQUIRE.load(Relaxed).is_null()).then(|| dynamic::symbol(name)).flatten() {
            // SAFETY: an annotation takes a file and a line.
            unsafe {
                transmute::<NonNull<c_void>, extern "C" fn(*const c_char, c_int)>(function)(c"".as_ptr(), 0)
            }
        }
    };
    annotate(c"AnnotateIgnoreWritesBegin");
    work();
    annotate(c"AnnotateIgnoreWritesEnd");
}

/// Keeps Valgrind from calling this library's own memory "possibly lost". A hash table points into the middle of its block,
/// as the C library does for a thread that still runs. Memory that is really lost is still reported.
pub fn suppress_possible_leaks() -> Option<()> {
    cpu::is_under_valgrind().then_some(())?;
    let path = dynamic::file_at(suppress_possible_leaks as *const () as usize)?.canonicalize().ok()?;
    let library = path.file_name()?.to_str().filter(|name| name.contains(".so"))?;
    let mut file = memory::file("tutti-suppressions").ok()?;
    for frames in ["fun:*", "...\nfun:pthread_create*"] {
        writeln!(file, "{{\nTutti\nMemcheck:Leak\nmatch-leak-kinds: possible\n{frames}\nobj:*/{library}\n}}")
            .ok()?;
    }
    cpu::change_valgrind_option(
        &CString::new(format!("--suppressions={}", fd::path_for_others(&file))).ok()?,
    );
    Some(())
}
