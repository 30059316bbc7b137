//! Any value that `serde` can serialize, as a message. It travels as MessagePack.
//!
//! ```
//! use std::collections::BTreeMap;
//!
//! # fn main() -> tutti_mpi::Result { tutti_mpi::run(|mpi| {
//! let world = mpi.world();
//! let settings = (world.rank() == 0).then(|| BTreeMap::from([("verbose".to_owned(), true)]));
//! assert!(world.bcast_value(settings, 0)?["verbose"]);
//! assert_eq!(world.allgather_values(&mpi.processor_name()?)?.len(), world.size());
//! # Ok(()) }) }
//! ```

use serde::Serialize;
use serde::de::DeserializeOwned;
use tutti_error::{Result, ensure, error};

use crate::Comm;
use crate::buffer::zeroed;
use crate::collective::Root;
use crate::p2p::{Dest, Received, Source};

/// The bytes of a value, for an operation that has no method for values, such as a nonblocking send.
pub fn encode(value: &(impl Serialize + ?Sized)) -> Result<Vec<u8>> {
    rmp_serde::to_vec_named(value)
        .map_err(|cause| error!(Conversion, "the value cannot be serialized: {cause}"))
}

/// The value that [`encode`] made these bytes from. It may be nested up to 128 deep.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let (mut reader, name) = (rmp_serde::Deserializer::from_read_ref(bytes), std::any::type_name::<T>());
    reader.set_max_depth(129);
    T::deserialize(&mut reader).map_err(|cause| error!(Conversion, "the message is no `{name}`: {cause}"))
}

fn decode_each<T: DeserializeOwned>((bytes, counts): (Vec<u8>, Vec<usize>)) -> Result<Vec<T>> {
    let mut rest = &bytes[..];
    counts.into_iter().map(|count| decode(rest.split_off(..count).unwrap_or_default())).collect()
}

impl<'m, L> Comm<'m, L> {
    /// Sends a value.
    pub fn send_value(&self, value: &(impl Serialize + ?Sized), to: impl Into<Dest>) -> Result {
        self.send(encode(value)?, to).map(drop)
    }

    /// Receives a value.
    pub fn recv_value<T: DeserializeOwned>(&self, from: impl Into<Source>) -> Result<Received<'m, T, L>> {
        let (bytes, status) = self.recv_vec(from)?;
        Ok((decode(&bytes)?, status))
    }

    /// Gives all ranks of an intracommunicator the root's value. The others may pass `None`.
    pub fn bcast_value<T: Serialize + DeserializeOwned>(&self, value: Option<T>, root: usize) -> Result<T> {
        ensure!(self.remote_size().is_none(), Comm, "a value cannot be broadcast on an intercommunicator");
        if root != self.rank() {
            return decode(&self.bcast(zeroed(self.bcast(0, root)?)?, root)?);
        }
        let value = value.ok_or_else(|| error!(Arg, "the root's value is `None`, but must be `Some`"))?;
        let bytes = encode(&value)?;
        self.bcast(bytes.len(), root)?;
        self.bcast(bytes, root).map(|_| value)
    }

    /// Gives the root all ranks' values. The others get nothing.
    pub fn gather_values<T>(&self, value: &T, root: impl Into<Root>) -> Result<Option<Vec<T>>>
    where
        T: Serialize + DeserializeOwned,
    {
        self.gather_vec(encode(value)?, root)?.map(decode_each).transpose()
    }

    /// Gives all ranks all ranks' values.
    pub fn allgather_values<T: Serialize + DeserializeOwned>(&self, value: &T) -> Result<Vec<T>> {
        decode_each(self.allgather_vec(encode(value)?)?)
    }
}
