//! Sleeping on the doorbell and on a descriptor at once, which no one system call does.
//!
//! One thread of the process polls the descriptor beside a datagram socket, and shows that socket's name in its
//! inbox meanwhile. Whoever rings the doorbell then knocks there too. Other threads sleep on the doorbell as ever. Anyone
//! on the host can knock, which costs only a look.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tutti_sys::StdioGuard;

use crate::OwnDoorbell;
use crate::segment::Inbox;
use tutti_transport::trust::random;

struct Knocker {
    name: u64,
    socket: UnixDatagram,
    watched: OwnedFd,
}

static KNOCKER: OnceLock<Knocker> = OnceLock::new();

fn address(name: u64) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("tutti/knocker/{name:016x}"))
}

impl OwnDoorbell {
    /// From now on a sleep also ends when this descriptor is readable. A process has only one such.
    pub fn watch(self, descriptor: BorrowedFd) -> io::Result<()> {
        let (name, _guard) = (random() | 1, StdioGuard::hold());
        let socket = UnixDatagram::bind_addr(&address(name)?)?;
        socket.set_nonblocking(true)?;
        let knocker = Knocker { name, socket, watched: descriptor.try_clone_to_owned()? };
        assert!(KNOCKER.set(knocker).is_ok(), "a process has one fabric");
        self.0.ring();
        Ok(())
    }
}

impl Inbox {
    /// Wakes its process. Call this after the store that a sleeper should see.
    #[inline(always)]
    pub fn ring(&self) {
        if self.doorbell.ring() {
            self.knock();
        }
    }

    #[cold]
    fn knock(&self) {
        static HAND: LazyLock<io::Result<UnixDatagram>> = LazyLock::new(|| {
            let _guard = StdioGuard::hold();
            UnixDatagram::unbound().and_then(|it| it.set_nonblocking(true).map(|()| it))
        });
        // Every sleep has a time limit, so a knock that fails only costs time.
        if let name @ 1.. = self.knocker.load(SeqCst)
            && let (Ok(hand), Ok(address)) = (&*HAND, address(name))
        {
            let _ = hand.send_to_addr(&[], &address);
        }
    }

    pub(crate) fn sleep(&self, ticket: u32, limit: Duration) {
        let is_mine = |it: &&Knocker| self.knocker.compare_exchange(0, it.name, SeqCst, SeqCst).is_ok();
        let Some(knocker) = KNOCKER.get().filter(is_mine) else { return self.doorbell.sleep(ticket, limit) };
        let mut ready = [knocker.socket.as_fd(), knocker.watched.as_fd()]
            .map(|it| PollFd::from_borrowed_fd(it, PollFlags::IN));
        if !self.doorbell.alarm_has_expired(ticket) {
            // Every way that this can end, a signal too, means "look again".
            let _ = poll(&mut ready, Timespec::try_from(limit).ok().as_ref());
        }
        if !ready[0].revents().is_empty() {
            let _ = knocker.socket.recv(&mut []);
        }
        self.knocker.store(0, SeqCst);
        if !ready[1].revents().is_empty() {
            // This thread's wait may now end, and then another must take over.
            self.doorbell.ring();
        }
    }
}
