//! Buffers in the memory of a GPU.
//!
//! | What | Way | Module |
//! |---|---|---|
//! | A short message | The sender makes a copy on the host, which goes as any other message | this one |
//! | A longer one between two GPU buffers of a host | RTS; then the receiver maps the sender's memory and copies; FIN | `mapped` |
//! | Any other | Streamed, through pinned memory at each end that is on a GPU | `pipeline` |
//! | A long collective | After a vote, one rank on each GPU works on all ranks' mapped buffers; between hosts, messages and kernels | `collective` |

mod collective;
mod mapped;
mod pipeline;

use rustc_hash::FxHashMap;
use tutti_datatype::{Buffer, Kernel};
use tutti_error::{Error, Result};
use tutti_gpu::{Export, Gpu, Way};
use tutti_transport::{Peer, Placement, SHORT, Transport};

pub use self::collective::CARD_LEN;
use self::collective::Call;
use self::mapped::Chunks;
use self::pipeline::Pipeline;
use crate::send::host_copy;
use crate::{Engine, Envelope, Mode, OpId, Sending};

/// What an engine has under way on GPUs.
#[derive(Default)]
pub(crate) struct GpuWork {
    /// Whether any of the rest may need polling. Nothing tells when a GPU has ended its work.
    pub is_polled: bool,
    /// Whether a send from a GPU has ever had to wait for its receiver.
    has_sent: bool,
    /// By the numbers of their transfers.
    pipelines: FxHashMap<u32, Pipeline>,
    chunks: Chunks,
    calls: Vec<(OpId, Call)>,
}

impl GpuWork {
    /// Lets go of what a transfer has used, once the GPU has done with that.
    #[cold]
    pub fn forget(&mut self, transfer: OpId) {
        self.pipelines.remove(&transfer.0);
        self.chunks.forget(transfer);
    }
}

/// Offers a buffer to other processes, if it has no gaps and its allocation can be shared.
fn export(buffer: &Buffer) -> Option<Export> {
    let address = buffer.device_address()?;
    tutti_gpu::locate(address).ok()??.export(address, buffer.len())
}

/// Computes `into = left op right` for `count` elements, which have `len` bytes, and waits for that.
///
/// # Safety
/// As for [`Kernel::apply_on`].
#[cold]
pub(crate) unsafe fn reduce_on(
    gpu: Gpu,
    kernel: Kernel,
    [left, right, into]: [*mut u8; 3],
    count: usize,
    len: usize,
) -> Result {
    let stream = gpu.stream()?;
    Way::ReducedOnDevice.count(len);
    // SAFETY: passed on from the caller.
    unsafe { kernel.apply_on(&stream, &[left, right], false, &[into], count) }?;
    stream.wait()
}

impl<T: Transport> Engine<T> {
    /// Whether sends from a GPU are in use, which no receiver can finish alone.
    pub fn sends_from_gpu(&self) -> bool {
        self.gpu.has_sent
    }

    /// Returns whether a GPU is at work, or anything has gone on.
    #[inline(never)]
    pub(crate) fn poll_gpu(&mut self) -> bool {
        let moved = self.poll_chunks() | self.poll_calls();
        self.gpu.is_polled = self.gpu.chunks.is_polled() || !self.gpu.calls.is_empty();
        moved
    }

    /// Starts the send of a buffer that the CPU may not touch, if it is best copied to the host at once.
    #[cold]
    pub(crate) fn send_host_copy(
        &mut self,
        to: Peer,
        envelope: Envelope,
        data: &Buffer,
        mode: Mode,
    ) -> Option<Sending> {
        let most = match self.transport.path(to) {
            _ if data.gpu().is_none() || self.transport.simulated_network().is_some() => usize::MAX,
            (Placement::Network, limits) => limits.eager,
            _ => SHORT,
        };
        self.gpu.has_sent |= data.len() > most;
        (data.len() <= most).then(|| match host_copy(data) {
            Ok(copy) => self.send_owned(to, envelope, copy, mode),
            Err(error) => self.fail_send(to, envelope, error),
        })
    }

    /// Makes a send that has failed, and tells its receiver so.
    fn fail_send(&mut self, to: Peer, envelope: Envelope, error: Error) -> Sending {
        self.send_failure(to, envelope, error.class());
        self.failed_send(to, envelope, error)
    }
}
