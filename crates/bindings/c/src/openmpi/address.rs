//! Handles as Open MPI's header has them: a predefined one is the address of an exported object.
//!
//! The loader copies such an object into a program that names it, and then points the library's own references at
//! the copy. So each object starts with its handle's bits. Any other handle is an odd number, which no object lies at.

use std::fmt::{self, LowerHex};
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Address(pub *const u32);

// SAFETY: nothing writes to the objects.
unsafe impl Send for Address {}
// SAFETY: as above.
unsafe impl Sync for Address {}

/// Memory that may be read to see what handle it holds.
struct Span {
    start: AtomicUsize,
    len: AtomicUsize,
}

/// The objects in the program and those in the library. Any other address is garbage. The constructor of another
/// library may call before they are known, and is trusted but for the first page.
static SPANS: [Span; 2] =
    [const { Span { start: AtomicUsize::new(4096), len: AtomicUsize::new(usize::MAX - 4096) } }; 2];

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = find_spans;

/// The widest gap between objects is that between the two files, if the program has any.
extern "C" fn find_spans() {
    let mut objects = Address::all().map(|object| object.0.addr());
    objects.sort_unstable();
    let split = (1..objects.len()).max_by_key(|&next| objects[next] - objects[next - 1]).unwrap_or(1);
    for (span, part) in SPANS.iter().zip([&objects[..split], &objects[split..]]) {
        span.start.store(part[0], Relaxed);
        span.len.store(part[part.len() - 1] - part[0] + 1, Relaxed);
    }
}

impl Span {
    #[inline(always)]
    fn contains(&self, address: usize) -> bool {
        address.wrapping_sub(self.start.load(Relaxed)) < self.len.load(Relaxed)
    }
}

impl Address {
    #[inline(always)]
    const fn odd(bits: u32) -> Self {
        Self(ptr::without_provenance((bits as usize) << 1 | 1))
    }
}

impl From<u32> for Address {
    #[inline(always)]
    fn from(bits: u32) -> Self {
        if bits < abi::PREDEFINED_END { Self::predefined(bits) } else { Self::odd(bits) }
    }
}

impl From<Address> for u32 {
    #[inline(always)]
    fn from(Address(address): Address) -> Self {
        match address.addr() {
            odd if odd & 1 == 1 => (odd >> 1).try_into().unwrap_or_else(|_| no_handle()),
            // SAFETY: a span lies within the data of one loaded file.
            even if SPANS[0].contains(even) || SPANS[1].contains(even) => unsafe { address.read_unaligned() },
            _ => no_handle(),
        }
    }
}

#[inline(always)]
fn no_handle() -> u32 {
    std::hint::cold_path();
    0
}

impl LowerHex for Address {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.addr().fmt(out)
    }
}

/// The loader warns unless an object has the size that a program has made room for.
#[repr(C, align(8))]
struct Object<const WORDS: usize>([u32; WORDS]);

impl<const WORDS: usize> Object<WORDS> {
    const fn new(bits: u32) -> Self {
        let mut words = [0; WORDS];
        words[0] = bits;
        Self(words)
    }
}

macro_rules! objects {
    ($($size:literal { $($handle:ident = $symbol:ident,)* })*) => {
        $($(
            #[unsafe(no_mangle)]
            static mut $symbol: Object<{ $size / 4 }> = Object::new(abi::$handle);
        )*)*

        impl Address {
            fn all() -> [Self; [$($(abi::$handle,)*)*].len()] {
                [$($(Self((&raw const $symbol).cast()),)*)*]
            }

            #[inline]
            pub const fn predefined(bits: u32) -> Self {
                match bits {
                    $($(abi::$handle => Self((&raw const $symbol).cast()),)*)*
                    _ => Self::odd(bits),
                }
            }
        }
    };
}

objects! {
    256 {
        MPI_GROUP_NULL = ompi_mpi_group_null,
        MPI_GROUP_EMPTY = ompi_mpi_group_empty,
        MPI_INFO_NULL = ompi_mpi_info_null,
        MPI_INFO_ENV = ompi_mpi_info_env,
        MPI_MESSAGE_NULL = ompi_message_null,
        MPI_MESSAGE_NO_PROC = ompi_message_no_proc,
        MPI_REQUEST_NULL = ompi_request_null,
    }
    512 {
        MPI_COMM_NULL = ompi_mpi_comm_null,
        MPI_COMM_WORLD = ompi_mpi_comm_world,
        MPI_COMM_SELF = ompi_mpi_comm_self,
        MPI_SESSION_NULL = ompi_mpi_instance_null,
        MPI_WIN_NULL = ompi_mpi_win_null,
        MPI_DATATYPE_NULL = ompi_mpi_datatype_null,
        MPI_AINT = ompi_mpi_aint,
        MPI_COUNT = ompi_mpi_count,
        MPI_OFFSET = ompi_mpi_offset,
        MPI_PACKED = ompi_mpi_packed,
        MPI_SHORT = ompi_mpi_short,
        MPI_INT = ompi_mpi_int,
        MPI_LONG = ompi_mpi_long,
        MPI_LONG_LONG = ompi_mpi_long_long_int,
        MPI_UNSIGNED_SHORT = ompi_mpi_unsigned_short,
        MPI_UNSIGNED = ompi_mpi_unsigned,
        MPI_UNSIGNED_LONG = ompi_mpi_unsigned_long,
        MPI_UNSIGNED_LONG_LONG = ompi_mpi_unsigned_long_long,
        MPI_FLOAT = ompi_mpi_float,
        MPI_C_FLOAT_COMPLEX = ompi_mpi_c_float_complex,
        MPI_CXX_FLOAT_COMPLEX = ompi_mpi_cxx_cplex,
        MPI_DOUBLE = ompi_mpi_double,
        MPI_C_DOUBLE_COMPLEX = ompi_mpi_c_double_complex,
        MPI_CXX_DOUBLE_COMPLEX = ompi_mpi_cxx_dblcplex,
        MPI_LOGICAL = ompi_mpi_logical,
        MPI_INTEGER = ompi_mpi_integer,
        MPI_REAL = ompi_mpi_real,
        MPI_COMPLEX = ompi_mpi_cplex,
        MPI_DOUBLE_PRECISION = ompi_mpi_dblprec,
        MPI_DOUBLE_COMPLEX = ompi_mpi_dblcplex,
        MPI_CHARACTER = ompi_mpi_character,
        MPI_LONG_DOUBLE = ompi_mpi_long_double,
        MPI_C_LONG_DOUBLE_COMPLEX = ompi_mpi_c_long_double_complex,
        MPI_CXX_LONG_DOUBLE_COMPLEX = ompi_mpi_cxx_ldblcplex,
        MPI_FLOAT_INT = ompi_mpi_float_int,
        MPI_DOUBLE_INT = ompi_mpi_double_int,
        MPI_LONG_INT = ompi_mpi_long_int,
        MPI_2INT = ompi_mpi_2int,
        MPI_SHORT_INT = ompi_mpi_short_int,
        MPI_LONG_DOUBLE_INT = ompi_mpi_longdbl_int,
        MPI_2REAL = ompi_mpi_2real,
        MPI_2DOUBLE_PRECISION = ompi_mpi_2dblprec,
        MPI_2INTEGER = ompi_mpi_2integer,
        MPI_C_BOOL = ompi_mpi_c_bool,
        MPI_CXX_BOOL = ompi_mpi_cxx_bool,
        MPI_WCHAR = ompi_mpi_wchar,
        MPI_INT8_T = ompi_mpi_int8_t,
        MPI_UINT8_T = ompi_mpi_uint8_t,
        MPI_CHAR = ompi_mpi_char,
        MPI_SIGNED_CHAR = ompi_mpi_signed_char,
        MPI_UNSIGNED_CHAR = ompi_mpi_unsigned_char,
        MPI_BYTE = ompi_mpi_byte,
        MPI_INT16_T = ompi_mpi_int16_t,
        MPI_UINT16_T = ompi_mpi_uint16_t,
        MPI_INT32_T = ompi_mpi_int32_t,
        MPI_UINT32_T = ompi_mpi_uint32_t,
        MPI_INT64_T = ompi_mpi_int64_t,
        MPI_UINT64_T = ompi_mpi_uint64_t,
        MPI_LOGICAL1 = ompi_mpi_logical1,
        MPI_INTEGER1 = ompi_mpi_integer1,
        MPI_LOGICAL2 = ompi_mpi_logical2,
        MPI_INTEGER2 = ompi_mpi_integer2,
        MPI_REAL2 = ompi_mpi_real2,
        MPI_LOGICAL4 = ompi_mpi_logical4,
        MPI_INTEGER4 = ompi_mpi_integer4,
        MPI_REAL4 = ompi_mpi_real4,
        MPI_COMPLEX4 = ompi_mpi_complex4,
        MPI_LOGICAL8 = ompi_mpi_logical8,
        MPI_INTEGER8 = ompi_mpi_integer8,
        MPI_REAL8 = ompi_mpi_real8,
        MPI_COMPLEX8 = ompi_mpi_complex8,
        MPI_INTEGER16 = ompi_mpi_integer16,
        MPI_REAL16 = ompi_mpi_real16,
        MPI_COMPLEX16 = ompi_mpi_complex16,
        MPI_COMPLEX32 = ompi_mpi_complex32,
        MPI_LB = ompi_mpi_lb,
        MPI_UB = ompi_mpi_ub,
        MPI_2COMPLEX = ompi_mpi_2cplex,
        MPI_2DOUBLE_COMPLEX = ompi_mpi_2dblcplex,
        MPIX_C_FLOAT16 = ompi_mpi_short_float,
        MPIX_C_SHORT_FLOAT_COMPLEX = ompi_mpi_c_short_float_complex,
        MPIX_CXX_SHORT_FLOAT_COMPLEX = ompi_mpi_cxx_sfltcplex,
    }
    1024 {
        MPI_ERRHANDLER_NULL = ompi_mpi_errhandler_null,
        MPI_ERRORS_ARE_FATAL = ompi_mpi_errors_are_fatal,
        MPI_ERRORS_ABORT = ompi_mpi_errors_abort,
        MPI_ERRORS_RETURN = ompi_mpi_errors_return,
    }
    1536 {
        MPI_FILE_NULL = ompi_mpi_file_null,
    }
    2048 {
        MPI_OP_NULL = ompi_mpi_op_null,
        MPI_SUM = ompi_mpi_op_sum,
        MPI_MIN = ompi_mpi_op_min,
        MPI_MAX = ompi_mpi_op_max,
        MPI_PROD = ompi_mpi_op_prod,
        MPI_BAND = ompi_mpi_op_band,
        MPI_BOR = ompi_mpi_op_bor,
        MPI_BXOR = ompi_mpi_op_bxor,
        MPI_LAND = ompi_mpi_op_land,
        MPI_LOR = ompi_mpi_op_lor,
        MPI_LXOR = ompi_mpi_op_lxor,
        MPI_MINLOC = ompi_mpi_op_minloc,
        MPI_MAXLOC = ompi_mpi_op_maxloc,
        MPI_REPLACE = ompi_mpi_op_replace,
        MPI_NO_OP = ompi_mpi_op_no_op,
    }
}
