//! The predefined handles.
//!
//! `code.rs` says what the standard ABI's bits mean. In MPICH's, bits 26 to 29 tell the kind, and the two above
//! them are never both set. Open MPI's handles are addresses, so its column has Tutti's number for the kind in
//! the high byte, and Fortran's integer in the low one.

constants! {
    "Reduction operations" {
        "MPI_Op" as u32 {
            MPI_OP_NULL = [0x020, 0x1800_0000, 0x100],
            MPI_SUM = [0x021, 0x5800_0003, 0x103],
            MPI_MIN = [0x022, 0x5800_0002, 0x102],
            MPI_MAX = [0x023, 0x5800_0001, 0x101],
            MPI_PROD = [0x024, 0x5800_0004, 0x104],
            MPI_BAND = [0x028, 0x5800_0006, 0x106],
            MPI_BOR = [0x029, 0x5800_0008, 0x108],
            MPI_BXOR = [0x02a, 0x5800_000a, 0x10a],
            MPI_LAND = [0x030, 0x5800_0005, 0x105],
            MPI_LOR = [0x031, 0x5800_0007, 0x107],
            MPI_LXOR = [0x032, 0x5800_0009, 0x109],
            MPI_MINLOC = [0x038, 0x5800_000b, 0x10c],
            MPI_MAXLOC = [0x039, 0x5800_000c, 0x10b],
            MPI_REPLACE = [0x03c, 0x5800_000d, 0x10d],
            MPI_NO_OP = [0x03d, 0x5800_000e, 0x10e],
        }
    }

    "Communicators and other objects" {
        "MPI_Comm" as u32 {
            MPI_COMM_NULL = [0x100, 0x0400_0000, 0x202],
            MPI_COMM_WORLD = [0x101, 0x4400_0000, 0x200],
            MPI_COMM_SELF = [0x102, 0x4400_0001, 0x201],
        }
        "MPI_Group" as u32 {
            MPI_GROUP_NULL = [0x108, 0x0800_0000, 0x300],
            MPI_GROUP_EMPTY = [0x109, 0x4800_0000, 0x301],
        }
        "MPI_Win" as u32 {
            MPI_WIN_NULL = [0x110, 0x2000_0000, 0x400],
        }
        "MPI_File" as u32 {
            MPI_FILE_NULL = [0x118, 0, 0x500],
        }
        "MPI_Session" as u32 {
            MPI_SESSION_NULL = [0x120, 0x3800_0000, 0x600],
        }
        "MPI_Message" as u32 {
            MPI_MESSAGE_NULL = [0x128, 0x2c00_0000, 0x700],
            MPI_MESSAGE_NO_PROC = [0x129, 0x6c00_0000, 0x701],
        }
        "MPI_Info" as u32 {
            MPI_INFO_NULL = [0x130, 0x1c00_0000, 0x800],
            MPI_INFO_ENV = [0x131, 0x5c00_0001, 0x801],
        }
        "MPI_Errhandler" as u32 {
            MPI_ERRHANDLER_NULL = [0x140, 0x1400_0000, 0x900],
            MPI_ERRORS_ARE_FATAL = [0x141, 0x5400_0000, 0x901],
            MPI_ERRORS_ABORT = [0x142, 0x5400_0003, 0x903],
            MPI_ERRORS_RETURN = [0x143, 0x5400_0001, 0x902],
        }
        "MPI_Request" as u32 {
            MPI_REQUEST_NULL = [0x180, 0x2c00_0000, 0xa00],
        }
    }

    "Datatypes whose size depends on the platform" {
        "MPI_Datatype" as u32 {
            MPI_DATATYPE_NULL = [0x200, 0x0c00_0000, 0xb00],
            MPI_AINT = [0x201, 0x4c00_0843, 0xb42] => "MPI_Aint",
            MPI_COUNT = [0x202, 0x4c00_0845, 0xb48] => "MPI_Count",
            MPI_OFFSET = [0x203, 0x4c00_0844, 0xb43] => "MPI_Offset",
            MPI_PACKED = [0x207, 0x4c00_010f, 0xb02],
            MPI_SHORT = [0x208, 0x4c00_0203, 0xb25] => "short",
            MPI_INT = [0x209, 0x4c00_0405, 0xb27] => "int",
            MPI_LONG = [0x20a, 0x4c00_0807, 0xb29] => "long",
            MPI_LONG_LONG = [0x20b, 0x4c00_0809, 0xb2b] => "long long",
            MPI_LONG_LONG_INT = [MPI_LONG_LONG; _] => "long long",
            MPI_UNSIGNED_SHORT = [0x20c, 0x4c00_0204, 0xb26] => "unsigned short",
            MPI_UNSIGNED = [0x20d, 0x4c00_0406, 0xb28] => "unsigned",
            MPI_UNSIGNED_LONG = [0x20e, 0x4c00_0808, 0xb2a] => "unsigned long",
            MPI_UNSIGNED_LONG_LONG = [0x20f, 0x4c00_0819, 0xb2c] => "unsigned long long",
            MPI_FLOAT = [0x210, 0x4c00_040a, 0xb2d] => "float",
            MPI_C_FLOAT_COMPLEX = [0x212, 0x4c00_0840, 0xb45] => "float _Complex",
            MPI_C_COMPLEX = [MPI_C_FLOAT_COMPLEX; _] => "float _Complex",
            MPI_CXX_FLOAT_COMPLEX = [0x213, 0x4c00_0834, 0xb37] => "std::complex<float>",
            MPI_DOUBLE = [0x214, 0x4c00_080b, 0xb2e] => "double",
            MPI_C_DOUBLE_COMPLEX = [0x216, 0x4c00_1041, 0xb46] => "double _Complex",
            MPI_CXX_DOUBLE_COMPLEX = [0x217, 0x4c00_1035, 0xb38] => "std::complex<double>",
            MPI_LOGICAL = [0x218, 0x4c00_041d, 0xb06] => "LOGICAL",
            MPI_INTEGER = [0x219, 0x4c00_041b, 0xb07] => "INTEGER",
            MPI_REAL = [0x21a, 0x4c00_041c, 0xb0d] => "REAL",
            MPI_COMPLEX = [0x21b, 0x4c00_081e, 0xb12] => "COMPLEX",
            MPI_DOUBLE_PRECISION = [0x21c, 0x4c00_081f, 0xb11] => "DOUBLE PRECISION",
            MPI_DOUBLE_COMPLEX = [0x21d, 0x4c00_1022, 0xb16] => "DOUBLE COMPLEX",
            MPI_CHARACTER = [0x21e, 0x4c00_011a, 0xb05] => "CHARACTER",
            MPI_LONG_DOUBLE = [0x220, 0x4c00_100c, 0xb2f] => "long double",
            MPI_C_LONG_DOUBLE_COMPLEX = [0x224, 0x4c00_2042, 0xb47] => "long double _Complex",
            MPI_CXX_LONG_DOUBLE_COMPLEX = [0x225, 0x4c00_2036, 0xb39] => "std::complex<long double>",
            MPI_FLOAT_INT = [0x228, 0x8c00_0000, 0xb30] => "struct { float; int; }",
            MPI_DOUBLE_INT = [0x229, 0x8c00_0001, 0xb31] => "struct { double; int; }",
            MPI_LONG_INT = [0x22a, 0x8c00_0002, 0xb33] => "struct { long; int; }",
            MPI_2INT = [0x22b, 0x4c00_0816, 0xb34] => "struct { int; int; }",
            MPI_SHORT_INT = [0x22c, 0x8c00_0003, 0xb35] => "struct { short; int; }",
            MPI_LONG_DOUBLE_INT = [0x22d, 0x8c00_0004, 0xb32] => "struct { long double; int; }",
            MPI_2REAL = [0x230, 0x4c00_0821, 0xb17] => "REAL, DIMENSION(2)",
            MPI_2DOUBLE_PRECISION = [0x231, 0x4c00_1023, 0xb18] => "DOUBLE PRECISION, DIMENSION(2)",
            MPI_2INTEGER = [0x232, 0x4c00_0820, 0xb19] => "INTEGER, DIMENSION(2)",
            MPI_C_BOOL = [0x238, 0x4c00_013f, 0xb44] => "_Bool",
            MPI_CXX_BOOL = [0x239, 0x4c00_0133, 0xb36] => "bool",
            MPI_WCHAR = [0x23c, 0x4c00_040e, 0xb21] => "wchar_t",
        }
    }

    "C datatypes of a fixed size" {
        "MPI_Datatype" as u32 {
            MPI_INT8_T = [0x240, 0x4c00_0137, 0xb3a] => "int8_t",
            MPI_UINT8_T = [0x241, 0x4c00_013b, 0xb3b] => "uint8_t",
            MPI_CHAR = [0x243, 0x4c00_0101, 0xb22] => "char",
            MPI_SIGNED_CHAR = [0x244, 0x4c00_0118, 0xb24] => "signed char",
            MPI_UNSIGNED_CHAR = [0x245, 0x4c00_0102, 0xb23] => "unsigned char",
            MPI_BYTE = [0x247, 0x4c00_010d, 0xb01],
            MPI_INT16_T = [0x248, 0x4c00_0238, 0xb3c] => "int16_t",
            MPI_UINT16_T = [0x249, 0x4c00_023c, 0xb3d] => "uint16_t",
            MPI_INT32_T = [0x250, 0x4c00_0439, 0xb3e] => "int32_t",
            MPI_UINT32_T = [0x251, 0x4c00_043d, 0xb3f] => "uint32_t",
            MPI_INT64_T = [0x258, 0x4c00_083a, 0xb40] => "int64_t",
            MPI_UINT64_T = [0x259, 0x4c00_083e, 0xb41] => "uint64_t",
        }
    }

    "Fortran datatypes of a fixed size" {
        "MPI_Datatype" as u32 {
            MPI_LOGICAL1 = [0x2c0, 0x4c00_0147, 0xb1d] => "LOGICAL*1",
            MPI_INTEGER1 = [0x2c1, 0x4c00_012d, 0xb08] => "INTEGER*1",
            MPI_LOGICAL2 = [0x2c8, 0x4c00_0248, 0xb1e] => "LOGICAL*2",
            MPI_INTEGER2 = [0x2c9, 0x4c00_022f, 0xb09] => "INTEGER*2",
            MPI_REAL2 = [0x2ca, 0x4c00_0226, 0xb1c] => "REAL*2",
            MPI_LOGICAL4 = [0x2d0, 0x4c00_0449, 0xb1f] => "LOGICAL*4",
            MPI_INTEGER4 = [0x2d1, 0x4c00_0430, 0xb0a] => "INTEGER*4",
            MPI_REAL4 = [0x2d2, 0x4c00_0427, 0xb0e] => "REAL*4",
            MPI_COMPLEX4 = [0x2d3, 0x4c00_042e, 0xb49] => "COMPLEX*4",
            MPI_LOGICAL8 = [0x2d8, 0x4c00_084a, 0xb20] => "LOGICAL*8",
            MPI_INTEGER8 = [0x2d9, 0x4c00_0831, 0xb0b] => "INTEGER*8",
            MPI_REAL8 = [0x2da, 0x4c00_0829, 0xb0f] => "REAL*8",
            MPI_COMPLEX8 = [0x2db, 0x4c00_0828, 0xb13] => "COMPLEX*8",
            MPI_LOGICAL16 = [0x2e0, 0x4c00_104b, 0xb4d] => "LOGICAL*16",
            MPI_INTEGER16 = [0x2e1, 0x4c00_1032, 0xb0c] => "INTEGER*16",
            MPI_REAL16 = [0x2e2, 0x4c00_102b, 0xb10] => "REAL*16",
            MPI_COMPLEX16 = [0x2e3, 0x4c00_102a, 0xb14] => "COMPLEX*16",
            MPI_COMPLEX32 = [0x2eb, 0x4c00_202c, 0xb15] => "COMPLEX*32",
        }
    }
}
