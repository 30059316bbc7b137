//! The first bytes of a connection: the client's hello and the listener's reply, each signed with the
//! listener's secret. Both have a fixed length, and nothing in them is believed before the signature.

use std::io::{self, Read};
use std::net::{IpAddr, SocketAddr, TcpStream};

use tutti_sys::random;
use tutti_sys::socket::{transferred, try_send};
use tutti_transport::{JobId, ProcessId, Secret};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// Part of every signature, so that versions which would misread each other do not connect.
const PROTOCOL: u64 = u64::from_le_bytes(*b"tutti/1\n");

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Hello {
    client: [u64; 2],
    nonce: u64,
    signature: Signature,
}

pub type Signature = [u64; 2];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reply {
    Accepted,
    /// The pair has another connection, or will have in a moment.
    Duplicate,
}

impl Hello {
    /// It signs the address that it is sent to, so a wrong server that gets it by mistake cannot pass it on.
    pub fn new(client: ProcessId, listener: ProcessId, address: SocketAddr, secret: Secret) -> Self {
        let hello = Self { client: [client.job.0, client.rank.into()], nonce: random(), signature: [0; 2] };
        Self { signature: secret.sign(&hello.signed_words(listener, address)), ..hello }
    }

    /// Who the client is, if it knows the secret.
    pub fn verify(&self, listener: ProcessId, address: SocketAddr, secret: Secret) -> Option<ProcessId> {
        let client = ProcessId { job: JobId(self.client[0]), rank: self.client[1] as u32 };
        secret.has_signed(&self.signed_words(listener, address), self.signature).then_some(client)
    }

    fn signed_words(&self, ProcessId { job, rank }: ProcessId, address: SocketAddr) -> [u64; 9] {
        let ip = match address.ip() {
            IpAddr::V4(ip) => ip.to_ipv6_mapped().to_bits(),
            IpAddr::V6(ip) => ip.to_bits(),
        };
        let ([from_job, from_rank], port) = (self.client, address.port().into());
        [PROTOCOL, from_job, from_rank, self.nonce, job.0, rank.into(), (ip >> 64) as u64, ip as u64, port]
    }

    pub fn sign_reply(&self, reply: Reply, secret: Secret) -> Signature {
        secret.sign(&[PROTOCOL, self.nonce, reply as u64])
    }

    /// What the listener replies, if it knows the secret.
    pub fn verify_reply(&self, signature: Signature, secret: Secret) -> Option<Reply> {
        let is_signed = |&reply: &Reply| secret.has_signed(&[PROTOCOL, self.nonce, reply as u64], signature);
        [Reply::Accepted, Reply::Duplicate].into_iter().find(is_signed)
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
        self.filled += transferred(self.stream.read(&mut self.value.as_mut_bytes()[self.filled..]))?;
        Ok((self.filled == size_of::<T>()).then_some(self.value))
    }

    /// Sends a few bytes, which a fresh connection takes whole. Returns `false` while it is still being made.
    pub fn write(&self, bytes: &[u8]) -> io::Result<bool> {
        Ok(transferred(try_send(&self.stream, bytes))? > 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hello_with_any_bit_changed_or_for_anyone_else_is_refused() {
        let [client, listener] = [3, 4].map(|rank| ProcessId { job: JobId(9), rank });
        let (address, secret) = ("10.0.0.1:7".parse().unwrap(), Secret::random());
        let hello = Hello::new(client, listener, address, secret);
        assert_eq!(hello.verify(listener, "[::ffff:10.0.0.1]:7".parse().unwrap(), secret), Some(client));
        for bit in 0..8 * size_of::<Hello>() {
            let mut changed = hello;
            changed.as_mut_bytes()[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(changed.verify(listener, address, secret), None);
        }
        assert_eq!(hello.verify(client, address, secret), None);
        assert_eq!(hello.verify(listener, "10.0.0.2:7".parse().unwrap(), secret), None);
        assert_eq!(hello.verify(listener, address, Secret::random()), None);
        assert_eq!(hello.verify_reply(hello.sign_reply(Reply::Accepted, Secret::random()), secret), None);
    }
}
