//! Posting operations. Each call tells whether the provider has taken the operation.

use std::ffi::c_int;
use std::io;

use tutti_transport::Atomic;

use super::{Destination, Endpoint, Local};
use crate::ffi::*;

/// Where the operand of an atomic lies in a buffer, then the value to compare with, and then the result.
const ATOMIC_STRIDE: usize = 8;
pub const ATOMIC_RESULT: usize = 2 * ATOMIC_STRIDE;

impl Endpoint {
    /// Whether an operation was taken. If not, it may be once the completion queue has been read.
    #[inline]
    pub(super) fn taken(&self, call: &str, code: isize) -> io::Result<bool> {
        match -(code as c_int) {
            0 => Ok(true),
            FI_EAGAIN => Ok(false),
            code => Err(self.provider.library.error(call, code)),
        }
    }

    /// # Safety
    /// `local` has room for `len` bytes, and is left alone until the completion.
    pub unsafe fn receive(&mut self, local: Local, len: usize) -> io::Result<bool> {
        let endpoint = self.endpoint.0;
        // SAFETY: passed on from the caller.
        self.taken("fi_recv", unsafe {
            ((*(*endpoint).msg).recv)(
                endpoint,
                local.bytes,
                len,
                local.descriptor,
                FI_ADDR_UNSPEC,
                local.context,
            )
        })
    }

    /// # Safety
    /// `local` has `len` bytes, and is left alone until the completion.
    pub unsafe fn send(&mut self, to: Destination, local: Local, len: usize) -> io::Result<bool> {
        let endpoint = self.endpoint.0;
        // SAFETY: passed on from the caller.
        self.taken("fi_send", unsafe {
            ((*(*endpoint).msg).send)(endpoint, local.bytes, len, local.descriptor, to.0, local.context)
        })
    }

    /// Asks for the end of a receive, which then completes with an error. Not every provider can do that.
    pub fn cancel(&mut self, context: Opaque) {
        let endpoint = self.endpoint.0;
        // SAFETY: the endpoint is open, and the context only names an operation.
        unsafe { ((*(*endpoint).ops).cancel)(endpoint.cast(), context) };
    }

    /// Sends with no completion.
    ///
    /// # Safety
    /// `local` has `len` bytes, which is no more than [`Attributes::inject`].
    pub unsafe fn inject(&mut self, to: Destination, local: Local, len: usize) -> io::Result<bool> {
        let endpoint = self.endpoint.0;
        // SAFETY: passed on from the caller.
        self.taken("fi_inject", unsafe { ((*(*endpoint).msg).inject)(endpoint, local.bytes, len, to.0) })
    }

    /// # Safety
    /// As for [`Self::receive`].
    pub unsafe fn read(
        &mut self,
        from: Destination,
        [start, key]: [u64; 2],
        local: Local,
        len: usize,
    ) -> io::Result<bool> {
        let endpoint = self.endpoint.0;
        // SAFETY: passed on from the caller.
        self.taken("fi_read", unsafe {
            ((*(*endpoint).rma).read)(
                endpoint,
                local.bytes,
                len,
                local.descriptor,
                from.0,
                start,
                key,
                local.context,
            )
        })
    }

    /// Its completion says that the bytes are in the peer's memory.
    ///
    /// # Safety
    /// As for [`Self::send`].
    pub unsafe fn write(
        &mut self,
        to: Destination,
        [addr, key]: [u64; 2],
        mut local: Local,
        len: usize,
    ) -> io::Result<bool> {
        let (here, there) = (iovec { iov_base: local.bytes, iov_len: len }, fi_rma_iov { addr, len, key });
        let message = fi_msg_rma {
            msg_iov: &here,
            desc: &mut local.descriptor,
            iov_count: 1,
            addr: to.0,
            rma_iov: &there,
            rma_iov_count: 1,
            context: local.context,
            data: 0,
        };
        let (endpoint, flags) = (self.endpoint.0, FI_COMPLETION | FI_DELIVERY_COMPLETE);
        // SAFETY: passed on from the caller. Without `FI_ASYNC_IOV`, the provider copies the lists.
        self.taken("fi_writemsg", unsafe { ((*(*endpoint).rma).writemsg)(endpoint, &message, flags) })
    }

    /// # Safety
    /// As for [`Self::receive`].
    pub unsafe fn receive_tagged(&mut self, tag: u64, local: Local, len: usize) -> io::Result<bool> {
        let (endpoint, Local { bytes, descriptor, context }) = (self.endpoint.0, local);
        // SAFETY: passed on from the caller.
        self.taken("fi_trecv", unsafe {
            ((*(*endpoint).tagged).recv)(endpoint, bytes, len, descriptor, FI_ADDR_UNSPEC, tag, 0, context)
        })
    }

    /// # Safety
    /// As for [`Self::send`].
    pub unsafe fn send_tagged(
        &mut self,
        to: Destination,
        tag: u64,
        local: Local,
        len: usize,
    ) -> io::Result<bool> {
        let (endpoint, Local { bytes, descriptor, context }) = (self.endpoint.0, local);
        // SAFETY: passed on from the caller.
        self.taken("fi_tsend", unsafe {
            ((*(*endpoint).tagged).send)(endpoint, bytes, len, descriptor, to.0, tag, context)
        })
    }

    /// Whether every [`Atomic`] is supported, on words of 4 and of 8 bytes.
    pub fn has_atomics(&self) -> bool {
        let endpoint = self.endpoint.0;
        // SAFETY: an endpoint that was opened with `FI_ATOMIC` has this table.
        let supports = |word| unsafe {
            let calls = &*(*endpoint).atomic;
            let fetches = |operation| (calls.readwritevalid)(endpoint, word, operation, &mut 0) == 0;
            [FI_SUM, FI_ATOMIC_READ, FI_ATOMIC_WRITE].into_iter().all(fetches)
                && (calls.compwritevalid)(endpoint, word, FI_CSWAP, &mut 0) == 0
        };
        self.attributes().has_atomics && [FI_UINT32, FI_UINT64].into_iter().all(supports)
    }

    /// Applies an operation to a word of `len` bytes, whose old value comes to [`ATOMIC_RESULT`] in the buffer.
    ///
    /// # Safety
    /// The endpoint has atomics, and `local` is a slot that is left alone until the completion.
    pub unsafe fn atomic(
        &mut self,
        to: Destination,
        [addr, key]: [u64; 2],
        atomic: Atomic,
        local: Local,
        len: usize,
    ) -> io::Result<bool> {
        let (operation, words) = match atomic {
            Atomic::Read => (FI_ATOMIC_READ, [[0; 8]; 2]),
            Atomic::Swap(new) => (FI_ATOMIC_WRITE, [new; 2]),
            Atomic::Add(step) => (FI_SUM, [step; 2]),
            Atomic::CompareAndSwap { new, expected } => (FI_CSWAP, [new, expected]),
        };
        let (endpoint, word) = (self.endpoint.0, if len == 4 { FI_UINT32 } else { FI_UINT64 });
        let Local { bytes, descriptor: desc, context } = local;
        // SAFETY: passed on from the caller.
        self.taken("fi_fetch_atomic", unsafe {
            bytes.cast::<[[u8; ATOMIC_STRIDE]; 2]>().write(words);
            let (calls, expected, old) =
                (&*(*endpoint).atomic, bytes.add(ATOMIC_STRIDE), bytes.add(ATOMIC_RESULT));
            if operation == FI_CSWAP {
                (calls.compwrite)(
                    endpoint, bytes, 1, desc, expected, desc, old, desc, to.0, addr, key, word, operation,
                    context,
                )
            } else {
                (calls.readwrite)(
                    endpoint, bytes, 1, desc, old, desc, to.0, addr, key, word, operation, context,
                )
            }
        })
    }
}
