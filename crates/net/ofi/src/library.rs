//! Loading libfabric, and adjusting its defaults.

use std::ffi::{CStr, c_char, c_int};
use std::sync::LazyLock;
use std::{env, io};

use tutti_sys::process::add_variable;

use crate::attributes::RXM_FRAGMENT;
use crate::ffi::{Opaque, fi_fabric_attr, fi_info, fid_fabric};
use crate::wire::ENVELOPE;

/// The oldest version of the interface that will do.
const OLDEST: u32 = 1 << 16 | 9;

/// The newest that is asked for. From 1.20 on, libfabric expects longer records from its caller.
const NEWEST: u32 = 1 << 16 | 18;

/// How many peers libfabric expects, in its older and its newer versions.
const OLD_UNIVERSE: u32 = 256;
const NEW_UNIVERSE: u32 = 1024;

/// With more, the completion queue of `ofi_rxm` could outgrow what a device allows.
const LARGEST_UNIVERSE: u32 = 8192;

/// The functions that libfabric exports. Each symbol is taken in its default version: those differ only in what
/// they append to records that libfabric itself allocates.
pub struct Library {
    /// That of the interface that is asked for, and the library's own.
    pub version: u32,
    pub own_version: u32,
    pub getinfo: unsafe extern "C" fn(
        u32,
        *const c_char,
        *const c_char,
        u64,
        *const fi_info,
        *mut *mut fi_info,
    ) -> c_int,
    pub dupinfo: unsafe extern "C" fn(*const fi_info) -> *mut fi_info,
    pub freeinfo: unsafe extern "C" fn(*mut fi_info),
    pub fabric: unsafe extern "C" fn(*mut fi_fabric_attr, *mut *mut fid_fabric, Opaque) -> c_int,
    strerror: unsafe extern "C" fn(c_int) -> *const c_char,
    _loaded: libloading::Library,
}

impl Library {
    /// The library, which is loaded on first use and stays.
    pub fn get() -> io::Result<&'static Self> {
        static LIBRARY: LazyLock<Result<Library, libloading::Error>> = LazyLock::new(Library::load);
        match &*LIBRARY {
            Ok(library) if library.version >= OLDEST => Ok(library),
            Ok(Self { version, .. }) => Err(io::Error::other(format!(
                "libfabric is version {}.{}, and must be 1.9 or later",
                version >> 16,
                version & 0xffff
            ))),
            Err(error) => Err(io::Error::new(
                io::ErrorKind::NotFound,
                format!("{error}; install libfabric, or add its folder to LD_LIBRARY_PATH"),
            )),
        }
    }

    fn load() -> Result<Self, libloading::Error> {
        // SAFETY: the soname stands for this interface, and the types are those of its header.
        unsafe {
            let loaded = libloading::Library::new("libfabric.so.1")?;
            let own_version = loaded.get::<unsafe extern "C" fn() -> u32>(b"fi_version")?();
            Ok(Self {
                version: own_version.min(NEWEST),
                own_version,
                getinfo: *loaded.get(b"fi_getinfo")?,
                dupinfo: *loaded.get(b"fi_dupinfo")?,
                freeinfo: *loaded.get(b"fi_freeinfo")?,
                fabric: *loaded.get(b"fi_fabric")?,
                strerror: *loaded.get(b"fi_strerror")?,
                _loaded: loaded,
            })
        }
    }

    /// The error for a code, of either sign, that a call gave.
    #[cold]
    pub fn error(&self, call: &str, code: c_int) -> io::Error {
        // SAFETY: every code has a constant string.
        let text = unsafe { CStr::from_ptr((self.strerror)(code.saturating_abs())) };
        io::Error::other(format!("libfabric's {call} failed: {}", text.to_string_lossy()))
    }

    /// Fails if a call's result is negative.
    pub fn check(&self, call: &str, code: c_int) -> io::Result<()> {
        if code < 0 { Err(self.error(call, code)) } else { Ok(()) }
    }
}

/// Whether `FI_PROVIDER` asks for a provider by name. A `^` excludes all that follow it.
pub fn is_named(provider: &str) -> bool {
    let names = env::var("FI_PROVIDER").unwrap_or_default();
    let wanted = names.split('^').next().unwrap_or_default();
    wanted.split([',', ';']).any(|name| name.eq_ignore_ascii_case(provider))
}

/// Changes those defaults of libfabric that would make a job fail or crawl. It reads them once, and only from its variables.
pub fn adjust_defaults(ranks: u32) {
    let set = |name, value: u32| add_variable(name, &value.to_string());
    // Over UDP it sends 128 packets at once, which is more than a socket holds, and then stalls for seconds.
    if is_named("udp") {
        set("FI_OFI_RXD_MAX_UNACKED", 16);
    }
    // `ofi_rxm` sends each 16 KiB by a system call of its own, and goes round thousands of buffers.
    if is_named("tcp") {
        set("FI_OFI_RXM_BUFFER_SIZE", (RXM_FRAGMENT + ENVELOPE) as u32);
        set("FI_OFI_RXM_MSG_RX_SIZE", 128);
    }
    // The kernel's copy on one core takes longer than copies through shared memory on two. EFA has a `shm` inside.
    if is_named("shm") && !is_named("efa") {
        set("FI_SHM_DISABLE_CMA", 1);
    }
    // Queues are sized for so many peers, and more could overrun them.
    if ranks > OLD_UNIVERSE {
        set("FI_UNIVERSE_SIZE", ranks.clamp(NEW_UNIVERSE, LARGEST_UNIVERSE));
    }
}
