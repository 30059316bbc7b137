//! Keeping the library's descriptors off the numbers 0 to 2, where a program that has closed its standard
//! streams would print into them.

use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, OwnedFd, RawFd};
use std::sync::{Mutex, PoisonError};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags, fcntl_getfl, open};
use rustix::stdio::{stderr, stdin, stdout};

/// How many guards there are, and the placeholders that they share.
static PLACEHOLDERS: Mutex<(usize, Vec<OwnedFd>)> = Mutex::new((0, Vec::new()));

/// While one lives, no new descriptor gets the number of a standard stream, whichever library makes it.
///
/// A placeholder takes each free number. Reading or writing it fails as if it were still closed.
#[must_use]
pub struct StdioGuard {
    found_all_open: bool,
}

impl StdioGuard {
    /// To be called before anything that makes descriptors.
    pub fn hold() -> Self {
        let (guards, placeholders) = &mut *PLACEHOLDERS.lock().unwrap_or_else(PoisonError::into_inner);
        *guards += 1;
        // One cheap call shows that all three are open, as they nearly always are.
        let mut streams =
            [stdin(), stdout(), stderr()].map(|it| PollFd::from_borrowed_fd(it, PollFlags::empty()));
        if poll(&mut streams, Some(&Timespec::default())) == Ok(0) {
            return Self { found_all_open: true };
        }
        let placeholder = || open("/", OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok();
        placeholders.extend(std::iter::from_fn(placeholder).take_while(|it| it.as_raw_fd() <= 2));
        Self { found_all_open: false }
    }

    /// Whether there was no need for it.
    pub fn found_all_open(&self) -> bool {
        self.found_all_open
    }
}

impl Drop for StdioGuard {
    fn drop(&mut self) {
        let (guards, placeholders) = &mut *PLACEHOLDERS.lock().unwrap_or_else(PoisonError::into_inner);
        *guards -= 1;
        while *guards == 0
            && let Some(placeholder) = placeholders.pop()
        {
            // The program may have put a file of its own there meanwhile.
            if !fcntl_getfl(&placeholder).is_ok_and(|flags| flags.contains(OFlags::PATH)) {
                _ = placeholder.into_raw_fd();
            }
        }
    }
}

/// A copy, numbered above the standard streams, of a descriptor that the program names. `None` if it is not open.
pub fn duplicate_fd(number: RawFd) -> Option<OwnedFd> {
    // SAFETY: the kernel checks the number.
    let copy = unsafe { libc::fcntl(number, libc::F_DUPFD_CLOEXEC, 3) };
    // SAFETY: nothing else owns the copy.
    (copy >= 0).then(|| unsafe { OwnedFd::from_raw_fd(copy) })
}
