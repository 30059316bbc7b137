//! The first bytes of a connection: the caller's hello and the listener's answer, each signed with the
//! listener's secret. Both have a fixed length, and nothing in them is believed before the signature.

use std::io::{self, Read};
use std::net::{IpAddr, SocketAddr, TcpStream};

use rustix::net::{SendFlags, send};
use tutti_transport::trust::{Secret, random};
use tutti_transport::{JobId, ProcessId};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::socket::moved;

/// Part of every signature, so that versions which would misread each other do not connect.
const PROTOCOL: u64 = u64::from_le_bytes(*b"tutti/1\n");

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Hello {
    caller: [u64; 2],
    nonce: u64,
    signature: [u64; 2],
}

pub type Answer = [u64; 2];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Welcome,
    /// The pair has another connection, or will have in a moment.
    Redundant,
}

impl Hello {
    /// It names the address that was dialled, so a stranger who was dialled by mistake cannot pass it on.
    pub fn new(caller: ProcessId, listener: ProcessId, dialled: SocketAddr, secret: Secret) -> Self {
        let hello = Self { caller: [caller.job.0, caller.rank.into()], nonce: random(), signature: [0; 2] };
        Self { signature: secret.sign(&hello.claim(listener, dialled)), ..hello }
    }

    /// Who calls, if they know the secret.
    pub fn verify(&self, listener: ProcessId, dialled: SocketAddr, secret: Secret) -> Option<ProcessId> {
        let caller = ProcessId { job: JobId(self.caller[0]), rank: self.caller[1] as u32 };
        secret.has_signed(&self.claim(listener, dialled), self.signature).then_some(caller)
    }

    fn claim(&self, ProcessId { job, rank }: ProcessId, dialled: SocketAddr) -> [u64; 9] {
        let ip = match dialled.ip() {
            IpAddr::V4(ip) => ip.to_ipv6_mapped().to_bits(),
            IpAddr::V6(ip) => ip.to_bits(),
        };
        let ([from_job, from_rank], port) = (self.caller, dialled.port().into());
        [PROTOCOL, from_job, from_rank, self.nonce, job.0, rank.into(), (ip >> 64) as u64, ip as u64, port]
    }

    pub fn answer(&self, verdict: Verdict, secret: Secret) -> Answer {
        secret.sign(&[PROTOCOL, self.nonce, verdict as u64])
    }

    /// What the listener says, if it knows the secret.
    pub fn verdict(&self, answer: Answer, secret: Secret) -> Option<Verdict> {
        let is_signed =
            |&verdict: &Verdict| secret.has_signed(&[PROTOCOL, self.nonce, verdict as u64], answer);
        [Verdict::Welcome, Verdict::Redundant].into_iter().find(is_signed)
    }
}

/// A connection on which a `T` is awaited. Nothing beyond that is read.
pub struct Awaiting<T> {
    pub stream: TcpStream,
    value: T,
    filled: usize,
}

impl<T: FromBytes + IntoBytes + Copy> Awaiting<T> {
    pub fn new(stream: TcpStream) -> Self {
        Self { stream, value: T::new_zeroed(), filled: 0 }
    }

    pub fn read(&mut self) -> io::Result<Option<T>> {
        self.filled += moved(self.stream.read(&mut self.value.as_mut_bytes()[self.filled..]))?.unwrap_or(0);
        Ok((self.filled == size_of::<T>()).then_some(self.value))
    }

    /// Sends a few bytes, which a fresh connection takes whole. Returns `false` while it is still being made.
    pub fn say(&self, bytes: &[u8]) -> io::Result<bool> {
        let sent = send(&self.stream, bytes, SendFlags::NOSIGNAL);
        Ok(moved(sent.map_err(Into::into))?.is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hello_with_any_bit_changed_or_for_anyone_else_is_refused() {
        let [caller, listener] = [3, 4].map(|rank| ProcessId { job: JobId(9), rank });
        let (dialled, secret) = ("10.0.0.1:7".parse().unwrap(), Secret::random());
        let hello = Hello::new(caller, listener, dialled, secret);
        assert_eq!(hello.verify(listener, "[::ffff:10.0.0.1]:7".parse().unwrap(), secret), Some(caller));
        for bit in 0..8 * size_of::<Hello>() {
            let mut changed = hello;
            changed.as_mut_bytes()[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(changed.verify(listener, dialled, secret), None);
        }
        assert_eq!(hello.verify(caller, dialled, secret), None);
        assert_eq!(hello.verify(listener, "10.0.0.2:7".parse().unwrap(), secret), None);
        assert_eq!(hello.verify(listener, dialled, Secret::random()), None);
        assert_eq!(hello.verdict(hello.answer(Verdict::Welcome, Secret::random()), secret), None);
    }
}
