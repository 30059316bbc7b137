//! Messages between agents as bytes.
//!
//! Each side sends a line of handshake, and then frames: four bytes of length, a message, and a newline, without
//! which a command that passes lines, such as `srun`, would hold the frame back. A frame with no message is a heartbeat.

use std::io::Read;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tutti_error::{Result, ensure, error};

const NAME: &str = "tutti-agent ";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Several times the largest message, which is the spec of a job at every limit.
const MAX_MESSAGE: usize = 64 << 20;

/// How much a login script may print before the handshake.
const MAX_NOISE: usize = 1 << 20;

pub(crate) const HEARTBEAT: &[u8] = b"\0\0\0\0\n";

pub(crate) fn handshake() -> Vec<u8> {
    format!("\n{NAME}{VERSION}\n").into_bytes()
}

pub(crate) fn frame(message: &impl Serialize) -> Vec<u8> {
    let mut frame = postcard::to_extend(message, vec![0; 4]).expect("every message has a known length");
    let length = u32::try_from(frame.len() - 4).unwrap_or(u32::MAX);
    frame[..4].copy_from_slice(&length.to_le_bytes());
    frame.push(b'\n');
    frame
}

/// Waits for one frame from a process of our own, and reads no further. `None` if that has gone.
pub(crate) fn read<T: DeserializeOwned>(mut stream: impl Read) -> Option<T> {
    let mut length = [0; 4];
    stream.read_exact(&mut length).ok()?;
    let mut bytes = vec![0; u32::from_le_bytes(length) as usize + 1];
    stream.read_exact(&mut bytes).ok()?;
    postcard::from_bytes(&bytes).ok()
}

/// Turns a stream, in whatever pieces it arrives, into messages.
#[derive(Default)]
pub(crate) struct Frames {
    bytes: Vec<u8>,
    /// How many of them have been dealt with.
    taken: usize,
    connected: bool,
}

impl Frames {
    pub fn feed(&mut self, bytes: &[u8]) {
        if self.connected {
            self.bytes.drain(..std::mem::take(&mut self.taken));
        }
        self.bytes.extend_from_slice(bytes);
    }

    pub fn is_connected(&self) -> bool {
        self.connected
    }

    /// Takes the next message, if all of it is there.
    pub fn pop<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        self.find_handshake()?;
        while let Some((length, rest)) =
            self.bytes[self.taken..].split_first_chunk().filter(|_| self.connected)
        {
            let length = u32::from_le_bytes(*length) as usize;
            ensure!(length <= MAX_MESSAGE, Other, "a message has {length} bytes; the limit is {MAX_MESSAGE}");
            let Some(&end) = rest.get(length) else { break };
            ensure!(end == b'\n', Other, "a message is garbled; the channel must pass all bytes unchanged");
            self.taken += HEARTBEAT.len() + length;
            if length > 0 {
                let message = postcard::from_bytes(&rest[..length]);
                return message.map(Some).map_err(|cause| error!(Other, "a message is unreadable: {cause}"));
            }
        }
        Ok(None)
    }

    fn find_handshake(&mut self) -> Result {
        while !self.connected {
            let rest = &self.bytes[self.taken..];
            let end = rest.iter().position(|&byte| byte == b'\n');
            let length = self.taken + end.unwrap_or(rest.len());
            ensure!(length <= MAX_NOISE, Other, "over {MAX_NOISE} bytes came before the agent's handshake");
            let Some(end) = end else { break };
            if let Some(version) = rest[..end].strip_prefix(NAME.as_bytes()) {
                let version = version.escape_ascii().to_string();
                ensure!(version == VERSION, Other, "Tutti {version:.40} cannot work with Tutti {VERSION}");
                self.connected = true;
            }
            self.taken += end + 1;
        }
        Ok(())
    }
}

#[cfg(test)]
#[path = "frames_tests.rs"]
mod tests;
