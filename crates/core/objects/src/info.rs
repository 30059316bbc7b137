//! Info objects.

use bstr::{BStr, BString, ByteSlice};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

/// Keys with values, in the order in which the keys were first set. Both are bytes, and case matters.
#[derive(Clone, Debug, Default)]
pub struct Info(IndexMap<BString, BString, FxBuildHasher>);

impl Info {
    /// A key's value.
    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<&BStr> {
        self.0.get(key.as_ref()).map(|value| value.as_bstr())
    }

    /// A key's value as a hint of some type. Spaces around it do not count, and a hint that is not
    /// understood is no hint.
    pub fn hint<T: std::str::FromStr>(&self, key: &str) -> Option<T> {
        self.get(key)?.to_str().ok()?.trim().parse().ok()
    }

    /// Sets a key, which keeps its place if it had one.
    pub fn set(&mut self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) {
        self.0.insert(key.as_ref().into(), value.as_ref().into());
    }

    /// Removes a key. Returns whether it was there.
    pub fn remove(&mut self, key: impl AsRef<[u8]>) -> bool {
        self.0.shift_remove(key.as_ref()).is_some()
    }

    /// The keys and values, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&BStr, &BStr)> {
        self.0.iter().map(|(key, value)| (key.as_bstr(), value.as_bstr()))
    }

    /// The key in a place.
    pub fn key(&self, place: usize) -> Option<&BStr> {
        self.0.get_index(place).map(|(key, _)| key.as_bstr())
    }
}

impl<K: AsRef<[u8]>, V: AsRef<[u8]>> FromIterator<(K, V)> for Info {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(key, value)| (key.as_ref().into(), value.as_ref().into())).collect())
    }
}
