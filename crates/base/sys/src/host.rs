//! Which host this is.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::sync::LazyLock;

use siphasher::sip::SipHasher24;

/// The name of this host.
pub fn host() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// A number that two processes share if they have one kernel and one loopback interface.
pub fn machine() -> u64 {
    static MACHINE: LazyLock<u64> = LazyLock::new(|| {
        let boot = fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_else(|_| host().into());
        let network = fs::metadata("/proc/self/ns/net").map_or(0, |namespace| namespace.ino());
        SipHasher24::new_with_keys(network, 0).hash(&boot)
    });
    *MACHINE
}
