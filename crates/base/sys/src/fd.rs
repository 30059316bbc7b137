//! What `std` lacks for descriptors, pipes and terminals. Nothing here takes the locks of its standard streams, which a
//! fork may have copied while they were held.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use rustix::fs::{Access, FileType, access, fstat};
pub use rustix::io::{Errno, fcntl_dupfd_cloexec as duplicate_from, read, write};
use rustix::io::{FdFlags, fcntl_setfd, ioctl_fionbio, ioctl_fionread, retry_on_intr};
pub use rustix::pipe::fcntl_getpipe_size as pipe_capacity;
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
pub use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout, stderr, stdin, stdout};
use rustix::termios::{self, OptionalActions, OutputModes, Winsize};

use crate::poll::{self, PollFd, PollFlags};

/// The same descriptor, whose reads and writes no longer wait.
pub fn nonblocking(fd: impl Into<OwnedFd>) -> io::Result<File> {
    let file = File::from(fd.into());
    ioctl_fionbio(&file, true)?;
    Ok(file)
}

/// Reads once, into the spare capacity of `bytes`.
pub fn read_more(fd: impl AsFd, bytes: &mut Vec<u8>) -> io::Result<usize> {
    Ok(read(fd, rustix::buffer::spare_capacity(bytes))?)
}

/// Writes all bytes, even if another process has made the descriptor nonblocking.
pub fn write_all(fd: BorrowedFd, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match retry_on_intr(|| write(fd, bytes)) {
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::AGAIN) => _ = poll::sleep(&mut [PollFd::new(&fd, PollFlags::OUT)], None),
            Err(cause) => return Err(cause.into()),
        }
    }
    Ok(())
}

/// Keeps a descriptor from the programs that this process starts.
pub fn close_on_exec(fd: BorrowedFd) -> io::Result<()> {
    Ok(fcntl_setfd(fd, FdFlags::CLOEXEC)?)
}

/// Whether a descriptor is that of a regular file.
pub fn is_file(fd: BorrowedFd) -> bool {
    fstat(fd).is_ok_and(|it| FileType::from_raw_mode(it.st_mode).is_file())
}

/// Whether a path is that of a file which this user may run.
pub fn is_executable(path: &Path) -> bool {
    path.is_file() && access(path, Access::EXEC_OK).is_ok()
}

/// Whether it is either end of a pipe that holds bytes.
pub fn is_unread_pipe(fd: BorrowedFd) -> bool {
    fstat(fd).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_fifo())
        && ioctl_fionread(fd).is_ok_and(|bytes| bytes > 0)
}

/// The inode of the socket with this number, which tells it from any other. `None` if that is no open socket.
pub fn socket_inode(fd: RawFd) -> Option<u64> {
    let file = fs::metadata(format!("/proc/self/fd/{fd}")).ok()?;
    file.file_type().is_socket().then(|| file.ino())
}

/// A path by which other processes can open one of our files, while we keep it open.
pub fn path_for_others(fd: impl AsFd) -> String {
    format!("/proc/{}/fd/{}", std::process::id(), fd.as_fd().as_raw_fd())
}

/// The rows and columns of a terminal.
pub fn terminal_size(fd: BorrowedFd) -> Option<(u16, u16)> {
    termios::tcgetwinsize(fd).ok().map(|size| (size.ws_row, size.ws_col))
}

/// Our end and a program's end of a new terminal with these rows and columns, which passes output unchanged.
pub fn open_terminal((ws_row, ws_col): (u16, u16)) -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let ours = openpt(flags)?;
    unlockpt(&ours)?;
    let theirs = ioctl_tiocgptpeer(&ours, flags)?;
    let mut modes = termios::tcgetattr(&theirs)?;
    modes.output_modes -= OutputModes::OPOST;
    termios::tcsetattr(&theirs, OptionalActions::Now, &modes)?;
    termios::tcsetwinsize(&theirs, Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 })?;
    Ok((ours, theirs))
}
