//! How a parallel file system spreads a file over its servers. Lustre's records are those of its `lustre_user.h`.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;

use zerocopy::FromBytes;

use super::Parallel;

/// With these flags of `open`, Lustre leaves a new file's striping [to be set](Striping::set). They mean nothing to
/// other file systems.
pub const DELAY_STRIPING: i32 = libc::O_NOCTTY | libc::O_ASYNC;

const LL_IOC_LOV_SETSTRIPE: libc::Ioctl = libc::_IOW::<libc::c_long>(b'f' as u32, 154);
const PLAIN: u32 = 0x0bd1_0bd0;
const PLAIN_IN_POOL: u32 = 0x0bd3_0bd0;
const COMPOSITE: u32 = 0x0bd6_0bd0;
/// The flag of a component that only keeps room for its predecessor to grow into.
const EXTENSION: u32 = 0x40;

/// Lustre's stripes are multiples of this.
const LEAST_UNIT: u64 = 64 << 10;
const GREATEST_UNIT: u64 = (4 << 30) - LEAST_UNIT;
const GREATEST_FACTOR: i64 = 2000;

/// The most that an extended attribute holds.
const ATTRIBUTE_SIZE: usize = 64 << 10;

/// `lov_user_md_v1`, and the start of `lov_user_md_v3`.
#[derive(Default, FromBytes)]
#[repr(C)]
struct Layout {
    magic: u32,
    pattern: u32,
    object: [u32; 4],
    stripe_size: u32,
    stripe_count: i16,
    first_server: i16,
}

/// `lov_comp_md_v1`, which its components follow.
#[derive(FromBytes)]
#[repr(C)]
struct Composite {
    _before: [u8; 14],
    count: u16,
    _after: [u8; 16],
}

/// `lov_comp_md_entry_v1`
#[derive(FromBytes)]
#[repr(C)]
struct Component {
    _id: u32,
    flags: u32,
    _extent: [u8; 16],
    /// Where its layout lies, from the start of the composite.
    offset: u32,
    _after: [u8; 20],
}

/// In both fields, 0 stands for the default, or for a value that is not known.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Striping {
    /// The bytes that lie together on one server.
    pub unit: u64,
    /// The number of servers, or -1 for all.
    pub factor: i64,
}

impl Striping {
    /// Asks the file system. GPFS deals its blocks out to all servers.
    pub fn of(file: &File, file_system: Parallel) -> Option<Self> {
        if file_system == Parallel::Gpfs {
            return Some(Self { unit: file.metadata().ok()?.blksize(), factor: 0 });
        }
        let mut bytes = vec![0; ATTRIBUTE_SIZE];
        // SAFETY: the descriptor is open, and the buffer has that length.
        let len = unsafe {
            libc::fgetxattr(file.as_raw_fd(), c"lustre.lov".as_ptr(), bytes.as_mut_ptr().cast(), bytes.len())
        };
        let layout = last_layout(bytes.get(..usize::try_from(len).ok()?)?)?;
        Some(Self { unit: layout.stripe_size.into(), factor: layout.stripe_count.into() })
    }

    /// Stripes a file on Lustre as nearly so as can be. It fails with `AlreadyExists` if the file has stripes.
    pub fn set(self, file: &File) -> io::Result<()> {
        let mut layout = Layout {
            magic: PLAIN,
            stripe_size: self.unit.min(GREATEST_UNIT).next_multiple_of(LEAST_UNIT) as u32,
            stripe_count: self.factor.clamp(-1, GREATEST_FACTOR) as i16,
            first_server: -1,
            ..Layout::default()
        };
        // SAFETY: the descriptor is open, and the call reads and writes no more than this record.
        let returned = unsafe { libc::ioctl(file.as_raw_fd(), LL_IOC_LOV_SETSTRIPE, &mut layout) };
        if returned < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }
}

/// A progressive layout changes along the file. Its last part holds the bulk of a large one.
fn last_layout(bytes: &[u8]) -> Option<Layout> {
    let at = |offset: usize| Some(Layout::read_from_prefix(bytes.get(offset..)?).ok()?.0);
    let mut layout = at(0)?;
    if layout.magic == COMPOSITE {
        let (Composite { count, .. }, rest) = Composite::read_from_prefix(bytes).ok()?;
        let components = rest.chunks(size_of::<Component>()).take(count.into());
        let last = components.flat_map(Component::read_from_bytes).rfind(|it| it.flags & EXTENSION == 0)?;
        layout = at(last.offset as usize)?;
    }
    matches!(layout.magic, PLAIN | PLAIN_IN_POOL).then_some(layout)
}
