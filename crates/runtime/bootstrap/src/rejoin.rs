//! Reaching the launcher after a wrapper has closed `PMI_FD`, as Python's `subprocess` does.

use std::env;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::OnceLock;

use tutti_pmi::rejoin::Address;
use tutti_pmi::variable;
use tutti_sys::process;
use tutti_sys::socket::unix;

use crate::pmix;

/// A socket in place of descriptor `fd`, which lasts as long as the process. The launcher is Tutti's if it is `native`.
pub(crate) fn socket(fd: RawFd, rank: u32, native: bool) -> Result<BorrowedFd<'static>, &'static io::Error> {
    static SOCKET: OnceLock<io::Result<OwnedFd>> = OnceLock::new();
    SOCKET.get_or_init(|| if native { from_agent(rank) } else { from_wrapper(fd) }).as_ref().map(AsFd::as_fd)
}

fn from_agent(rank: u32) -> io::Result<OwnedFd> {
    let text = env::var(variable::AGENT).unwrap_or_default();
    let address =
        Address::parse(&text).ok_or_else(|| io::Error::other(format!("{} is gone too", variable::AGENT)))?;
    let mut socket = unix::connect(&unix::abstract_address(address.name)?, None)?;
    unix::send(&socket, &address.greeting(rank), &[])?;
    socket.read_exact(&mut [0]).map_err(|_| io::Error::other("another program is or was that rank"))?;
    Ok(socket.into())
}

/// Another maker's launcher has no other way in, so the socket is copied from a wrapper, where the kernel allows it.
fn from_wrapper(fd: RawFd) -> io::Result<OwnedFd> {
    let identity = [variable::FD, variable::RANK, variable::SIZE, pmix::NAMESPACE];
    let is_wrapper = |&pid: &process::Pid| {
        let theirs = process::first_variables(pid);
        let value_of = |name| theirs.iter().find(|it| it.0 == name).map(|it| &it.1);
        identity.into_iter().all(|name| value_of(name) == env::var_os(name).as_ref())
    };
    // Going by the outermost, which has it from the launcher, rules out a socket that only has the same number.
    let wrapper = process::ancestors().take_while(is_wrapper).last();
    let socket = process::copy_descriptor(wrapper.ok_or_else(|| io::Error::other("no wrapper has it"))?, fd)?;
    tutti_sys::socket::is_stream(&socket).map(|_| socket)
}
