//! What a file system promises to processes on different hosts, going by its type and its mount options.

use std::fs::{self, File};
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;

/// The types, as `statfs` gives them, of the file systems that only one host can use.
const LOCAL: [u32; 12] = [
    0xef53,      // ext2, ext3 and ext4
    0x5846_5342, // XFS
    0x9123_683e, // Btrfs
    0x2fc1_2fc1, // ZFS
    0xf2f5_2010, // F2FS
    0xca45_1a4e, // bcachefs
    0x0102_1994, // tmpfs
    0x8584_58f6, // ramfs
    0x794c_7630, // overlayfs
    0x7371_7368, // SquashFS
    0xe0f5_e1e2, // EROFS
    0x4d44,      // FAT
];
const CEPH: u32 = 0x00c3_6400;
const GPFS: u32 = 0x4750_4653;
const LUSTRE: u32 = 0x0bd0_0bd0;
const NFS: u32 = 0x6969;

/// When one host sees what another has written.
#[derive(Clone, Copy, PartialEq)]
pub enum Caching {
    /// There is no other host.
    Local,
    /// At once.
    Coherent,
    /// Once the writer has released a lock, and the reader has dropped its cache.
    Nfs,
    /// Once the writer has synced, and the reader has dropped its cache.
    Unknown,
}

/// A file system that stripes files over servers, and in which each lock is a request to a server.
#[derive(Clone, Copy, PartialEq)]
#[expect(missing_docs)]
pub enum Parallel {
    Gpfs,
    Lustre,
}

/// The file system of an open file.
#[derive(Clone, Copy)]
pub struct FileSystem {
    /// How its hosts' caches agree.
    pub caching: Caching,
    /// Whether a byte-range lock is known to hold on every host. One that holds on its own host alone gives no error.
    pub has_global_locks: bool,
    /// Which parallel one it is, if any.
    pub parallel: Option<Parallel>,
}

impl FileSystem {
    /// Asks the kernel.
    pub fn of(file: &File) -> Self {
        let kind = type_of(file);
        let (caching, has_global_locks) = match kind {
            Some(local) if LOCAL.contains(&local) => (Caching::Local, true),
            Some(CEPH) => (Caching::Coherent, true),
            // IBM warns that a lock which belongs to a descriptor can make a node fail.
            Some(GPFS) => (Caching::Coherent, false),
            Some(LUSTRE) => {
                let options = mount_options(file);
                // Some versions put no comma before it.
                let is_coherent = !options.iter().any(|it| it.ends_with("nolock"));
                let caching = if is_coherent { Caching::Coherent } else { Caching::Unknown };
                (caching, is_coherent && options.iter().any(|it| it == "flock"))
            }
            // The kernel shows `nolock` as `local_lock=all` too.
            Some(NFS) => {
                let is_global = |option: &String| matches!(&**option, "local_lock=none" | "local_lock=flock");
                (Caching::Nfs, mount_options(file).iter().any(is_global))
            }
            _ => (Caching::Unknown, false),
        };
        let parallel = match kind {
            Some(GPFS) => Some(Parallel::Gpfs),
            Some(LUSTRE) => Some(Parallel::Lustre),
            _ => None,
        };
        Self { caching, has_global_locks, parallel }
    }

    /// Whether every host sees a write at once.
    pub fn is_coherent(self) -> bool {
        matches!(self.caching, Caching::Local | Caching::Coherent)
    }
}

fn type_of(file: &File) -> Option<u32> {
    let mut stat = MaybeUninit::uninit();
    // SAFETY: the descriptor is open, and a call that succeeds fills in the record.
    unsafe {
        (libc::fstatfs(file.as_raw_fd(), stat.as_mut_ptr()) == 0).then(|| stat.assume_init().f_type as u32)
    }
}

/// None, if the kernel's table cannot be read. A line has the device in its third field, and the options in its last.
fn mount_options(file: &File) -> Vec<String> {
    let (Ok(stat), Ok(table)) = (file.metadata(), fs::read("/proc/self/mountinfo")) else {
        return Vec::new();
    };
    let device = format!("{}:{}", libc::major(stat.dev()), libc::minor(stat.dev()));
    let table = String::from_utf8_lossy(&table);
    let line = table.lines().find(|line| line.split(' ').nth(2) == Some(&device));
    line.and_then(|line| line.rsplit(' ').next())
        .into_iter()
        .flat_map(|it| it.split(','))
        .map(String::from)
        .collect()
}
