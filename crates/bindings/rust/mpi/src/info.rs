//! Hints, as a map from keys to text.
//!
//! ```
//! use tutti_mpi::Info;
//!
//! let mut hints: Info = [("cb_nodes", 4), ("striping_factor", 8)].into_iter().collect();
//! hints.insert("collective_buffering", true)?;
//! hints.insert("chunked", [1024, 512])?;
//! assert_eq!(hints.get("chunked"), Some("1024,512"));
//! assert_eq!(hints.remove("cb_nodes").as_deref(), Some("4"));
//! assert!(hints.insert("k".repeat(300), 1).is_err());
//! # tutti_mpi::Result::<()>::Ok(())
//! ```

use std::collections::{BTreeMap, btree_map};
use std::ffi::{CString, c_int};

use tutti_error::{Result, ensure};

use crate::ffi::{Owner, c_string, check, output, text_output};
use crate::sys::*;

/// Hints. It is a plain value, which needs no running MPI.
///
/// A key has 1 to 255 bytes and a value at most 1024. [`insert`](Self::insert) checks that. `collect` and
/// `extend` cannot fail, so their pairs are checked by the call that takes the hints.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Info(BTreeMap<String, String>);

impl Info {
    /// No hints.
    pub const NONE: Self = Self::new();

    /// An empty map.
    pub const fn new() -> Self {
        Self(BTreeMap::new())
    }

    /// The value of a key.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// Sets a key, and gives the value that it had.
    pub fn insert(&mut self, key: impl Into<String>, value: impl Value) -> Result<Option<String>> {
        let (key, value) = (key.into(), value.text());
        checked(&key, &value)?;
        Ok(self.0.insert(key, value))
    }

    /// Removes a key, and gives the value that it had.
    pub fn remove(&mut self, key: &str) -> Option<String> {
        self.0.remove(key)
    }

    /// The number of keys.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether it has no keys.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The keys and their values, in the order of the keys.
    pub fn iter(&self) -> btree_map::Iter<'_, String, String> {
        self.0.iter()
    }

    /// # Safety
    ///
    /// This thread may call MPI for as long as the result exists.
    pub(crate) unsafe fn to_raw(&self) -> Result<Owner<MPI_Info>> {
        // SAFETY: the caller's promise.
        let raw = Owner(output(|info| unsafe { MPI_Info_create(info) })?);
        for (key, value) in self {
            let (key, value) = checked(key, value)?;
            // SAFETY: the handle is live.
            check(unsafe { MPI_Info_set(raw.0, key.as_ptr(), value.as_ptr()) })?;
        }
        Ok(raw)
    }

    /// # Safety
    ///
    /// If `call` succeeds, it must give a new, live handle.
    pub(crate) unsafe fn from_call(call: impl FnOnce(*mut MPI_Info) -> c_int) -> Result<Self> {
        let raw = Owner(output(call)?);
        // SAFETY: the handle is live, and each text has the room that its call is told or the standard asks
        // for.
        unsafe {
            let pair = |index| {
                let key = text_output(MPI_MAX_INFO_KEY, |key| MPI_Info_get_nthkey(raw.0, index, key))?;
                let (name, mut room) = (c_string("a key", &key)?, MPI_MAX_INFO_VAL + 1);
                let read = |value| MPI_Info_get_string(raw.0, name.as_ptr(), &mut room, value, &mut 0);
                Ok((key, text_output(MPI_MAX_INFO_VAL, read)?))
            };
            (0..output(|count| MPI_Info_get_nkeys(raw.0, count))?).map(pair).collect()
        }
    }
}

fn checked(key: &str, value: &str) -> Result<(CString, CString)> {
    let (len, longest) = (key.len(), MPI_MAX_INFO_KEY as usize - 1);
    ensure!(
        (1..=longest).contains(&len),
        InfoKey,
        "key \"{key:.40}\" has {len} bytes, but needs 1 to {longest}"
    );
    let (len, longest) = (value.len(), MPI_MAX_INFO_VAL as usize);
    ensure!(
        len <= longest,
        InfoValue,
        "the value of {key:?} has {len} bytes, but may have at most {longest}"
    );
    Ok((c_string("a key", key)?, c_string(key, value)?))
}

impl<K: Into<String>, V: Value> Extend<(K, V)> for Info {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, pairs: I) {
        self.0.extend(pairs.into_iter().map(|(key, value)| (key.into(), value.text())));
    }
}

impl<K: Into<String>, V: Value> FromIterator<(K, V)> for Info {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut info = Self::new();
        info.extend(pairs);
        info
    }
}

impl IntoIterator for Info {
    type Item = (String, String);
    type IntoIter = btree_map::IntoIter<String, String>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'a> IntoIterator for &'a Info {
    type Item = (&'a String, &'a String);
    type IntoIter = btree_map::Iter<'a, String, String>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

/// What a hint's value can be made from: a string, a boolean, an integer, or a list of those.
pub trait Value {
    /// As the standard spells it. A list is joined by commas.
    fn text(&self) -> String;
}

macro_rules! displayed {
    ($($type:ty),*) => {$(
        impl Value for $type {
            fn text(&self) -> String {
                self.to_string()
            }
        }
    )*};
}

displayed!(str, String, bool, i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize);

impl<V: Value + ?Sized> Value for &V {
    fn text(&self) -> String {
        V::text(self)
    }
}

impl<V: Value> Value for [V] {
    fn text(&self) -> String {
        self.iter().map(V::text).collect::<Vec<_>>().join(",")
    }
}

impl<V: Value, const N: usize> Value for [V; N] {
    fn text(&self) -> String {
        self[..].text()
    }
}

impl<V: Value> Value for Vec<V> {
    fn text(&self) -> String {
        self[..].text()
    }
}
