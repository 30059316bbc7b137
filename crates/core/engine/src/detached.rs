//! Gets that the engine's owner carries out with its lock released, so that threads which share an engine copy at once.

use tutti_transport::{Doorbell, Peer, Reader, RemoteKey, Transport};

use crate::wire::Serial;
use crate::{Engine, OpId};

/// The copy of a whole message from its sender's buffer.
pub struct DetachedGet {
    reader: Reader,
    key: RemoteKey,
    into: *mut u8,
    len: usize,
    from: Peer,
    serial: Serial,
    receive: OpId,
    is_done: bool,
}

impl DetachedGet {
    /// Copies the bytes. Then hand it to [`Engine::finish_detached_get`].
    pub fn perform(&mut self) {
        // SAFETY: both buffers stay until it is finished, and nothing else fills this one.
        self.is_done = unsafe { self.reader.read(self.key, self.into, self.len) };
    }
}

#[derive(Default)]
pub(crate) struct DetachedGets {
    is_wanted: bool,
    waiting: Vec<DetachedGet>,
}

impl<T: Transport> Engine<T> {
    /// Sets whether gets are left to the caller. Whoever sets it must go on to take them until there are none.
    #[inline]
    pub fn detach_gets(&mut self, is_wanted: bool) {
        self.detached.is_wanted = is_wanted;
    }

    /// Whether [`Self::take_detached_get`] has any.
    #[inline]
    pub fn has_detached_gets(&self) -> bool {
        !self.detached.waiting.is_empty()
    }

    /// A get that waits to be performed.
    #[inline]
    pub fn take_detached_get(&mut self) -> Option<DetachedGet> {
        self.detached.waiting.pop()
    }

    /// Ends the receive of a get that has been performed. If that has failed, its bytes are streamed.
    pub fn finish_detached_get(&mut self, get: DetachedGet) {
        let DetachedGet { from, serial, receive, len, is_done, .. } = get;
        self.gets.remove(&receive.0);
        self.ends.delegated.remove(&receive);
        if is_done {
            self.counts.single_copy_bytes += len as u64;
            self.conclude(from, Some(serial), receive);
        } else if self.has_died(from) {
            self.fail(receive, self.death_of("the sender"));
        } else {
            self.send_cts(from, serial, receive, len, None);
        }
        // Another thread may sleep for the receive.
        self.transport.doorbell().ring();
    }

    /// Leaves the get of a message to the caller, if that is wanted and possible. The receive buffer has no gaps.
    pub(crate) fn try_detach(
        &mut self,
        from: Peer,
        serial: Serial,
        receive: OpId,
        len: usize,
        key: RemoteKey,
    ) -> bool {
        let reader = self.detached.is_wanted.then(|| self.transport.remote_memory(from)?.reader(from));
        let Some(reader) = reader.flatten() else { return false };
        let into = self.op(receive).receive().sink.address().expect("it has no gaps");
        self.detached.waiting.push(DetachedGet {
            reader,
            key,
            into,
            len,
            from,
            serial,
            receive,
            is_done: false,
        });
        self.gets.insert(receive.0, Some(serial));
        self.ends.delegated.insert(receive);
        true
    }
}
