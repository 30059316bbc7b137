//! The predefined handles. [`crate::code`] says what their bits mean.

constants! {
    "Reduction operations" {
        "MPI_Op" as u32 {
            MPI_OP_NULL = 0x020,
            MPI_SUM = 0x021,
            MPI_MIN = 0x022,
            MPI_MAX = 0x023,
            MPI_PROD = 0x024,
            MPI_BAND = 0x028,
            MPI_BOR = 0x029,
            MPI_BXOR = 0x02a,
            MPI_LAND = 0x030,
            MPI_LOR = 0x031,
            MPI_LXOR = 0x032,
            MPI_MINLOC = 0x038,
            MPI_MAXLOC = 0x039,
            MPI_REPLACE = 0x03c,
            MPI_NO_OP = 0x03d,
        }
    }

    "Communicators and other objects" {
        "MPI_Comm" as u32 {
            MPI_COMM_NULL = 0x100,
            MPI_COMM_WORLD = 0x101,
            MPI_COMM_SELF = 0x102,
        }
        "MPI_Group" as u32 {
            MPI_GROUP_NULL = 0x108,
            MPI_GROUP_EMPTY = 0x109,
        }
        "MPI_Win" as u32 {
            MPI_WIN_NULL = 0x110,
        }
        "MPI_File" as u32 {
            MPI_FILE_NULL = 0x118,
        }
        "MPI_Session" as u32 {
            MPI_SESSION_NULL = 0x120,
        }
        "MPI_Message" as u32 {
            MPI_MESSAGE_NULL = 0x128,
            MPI_MESSAGE_NO_PROC = 0x129,
        }
        "MPI_Info" as u32 {
            MPI_INFO_NULL = 0x130,
            MPI_INFO_ENV = 0x131,
        }
        "MPI_Errhandler" as u32 {
            MPI_ERRHANDLER_NULL = 0x140,
            MPI_ERRORS_ARE_FATAL = 0x141,
            MPI_ERRORS_ABORT = 0x142,
            MPI_ERRORS_RETURN = 0x143,
        }
        "MPI_Request" as u32 {
            MPI_REQUEST_NULL = 0x180,
        }
    }

    "Datatypes whose size depends on the platform" {
        "MPI_Datatype" as u32 {
            MPI_DATATYPE_NULL = 0x200,
            MPI_AINT = 0x201 => "MPI_Aint",
            MPI_COUNT = 0x202 => "MPI_Count",
            MPI_OFFSET = 0x203 => "MPI_Offset",
            MPI_PACKED = 0x207,
            MPI_SHORT = 0x208 => "short",
            MPI_INT = 0x209 => "int",
            MPI_LONG = 0x20a => "long",
            MPI_LONG_LONG = 0x20b => "long long",
            MPI_LONG_LONG_INT = MPI_LONG_LONG => "long long",
            MPI_UNSIGNED_SHORT = 0x20c => "unsigned short",
            MPI_UNSIGNED = 0x20d => "unsigned",
            MPI_UNSIGNED_LONG = 0x20e => "unsigned long",
            MPI_UNSIGNED_LONG_LONG = 0x20f => "unsigned long long",
            MPI_FLOAT = 0x210 => "float",
            MPI_C_FLOAT_COMPLEX = 0x212 => "float _Complex",
            MPI_C_COMPLEX = MPI_C_FLOAT_COMPLEX => "float _Complex",
            MPI_CXX_FLOAT_COMPLEX = 0x213 => "std::complex<float>",
            MPI_DOUBLE = 0x214 => "double",
            MPI_C_DOUBLE_COMPLEX = 0x216 => "double _Complex",
            MPI_CXX_DOUBLE_COMPLEX = 0x217 => "std::complex<double>",
            MPI_LOGICAL = 0x218 => "LOGICAL",
            MPI_INTEGER = 0x219 => "INTEGER",
            MPI_REAL = 0x21a => "REAL",
            MPI_COMPLEX = 0x21b => "COMPLEX",
            MPI_DOUBLE_PRECISION = 0x21c => "DOUBLE PRECISION",
            MPI_DOUBLE_COMPLEX = 0x21d => "DOUBLE COMPLEX",
            MPI_CHARACTER = 0x21e => "CHARACTER",
            MPI_LONG_DOUBLE = 0x220 => "long double",
            MPI_C_LONG_DOUBLE_COMPLEX = 0x224 => "long double _Complex",
            MPI_CXX_LONG_DOUBLE_COMPLEX = 0x225 => "std::complex<long double>",
            MPI_FLOAT_INT = 0x228 => "struct { float; int; }",
            MPI_DOUBLE_INT = 0x229 => "struct { double; int; }",
            MPI_LONG_INT = 0x22a => "struct { long; int; }",
            MPI_2INT = 0x22b => "struct { int; int; }",
            MPI_SHORT_INT = 0x22c => "struct { short; int; }",
            MPI_LONG_DOUBLE_INT = 0x22d => "struct { long double; int; }",
            MPI_2REAL = 0x230 => "REAL, DIMENSION(2)",
            MPI_2DOUBLE_PRECISION = 0x231 => "DOUBLE PRECISION, DIMENSION(2)",
            MPI_2INTEGER = 0x232 => "INTEGER, DIMENSION(2)",
            MPI_C_BOOL = 0x238 => "_Bool",
            MPI_CXX_BOOL = 0x239 => "bool",
            MPI_WCHAR = 0x23c => "wchar_t",
        }
    }

    "C datatypes of a fixed size" {
        "MPI_Datatype" as u32 {
            MPI_INT8_T = 0x240 => "int8_t",
            MPI_UINT8_T = 0x241 => "uint8_t",
            MPI_CHAR = 0x243 => "char",
            MPI_SIGNED_CHAR = 0x244 => "signed char",
            MPI_UNSIGNED_CHAR = 0x245 => "unsigned char",
            MPI_BYTE = 0x247,
            MPI_INT16_T = 0x248 => "int16_t",
            MPI_UINT16_T = 0x249 => "uint16_t",
            MPI_INT32_T = 0x250 => "int32_t",
            MPI_UINT32_T = 0x251 => "uint32_t",
            MPI_INT64_T = 0x258 => "int64_t",
            MPI_UINT64_T = 0x259 => "uint64_t",
        }
    }

    "Fortran datatypes of a fixed size" {
        "MPI_Datatype" as u32 {
            MPI_LOGICAL1 = 0x2c0 => "LOGICAL*1",
            MPI_INTEGER1 = 0x2c1 => "INTEGER*1",
            MPI_LOGICAL2 = 0x2c8 => "LOGICAL*2",
            MPI_INTEGER2 = 0x2c9 => "INTEGER*2",
            MPI_REAL2 = 0x2ca => "REAL*2",
            MPI_LOGICAL4 = 0x2d0 => "LOGICAL*4",
            MPI_INTEGER4 = 0x2d1 => "INTEGER*4",
            MPI_REAL4 = 0x2d2 => "REAL*4",
            MPI_COMPLEX4 = 0x2d3 => "COMPLEX*4",
            MPI_LOGICAL8 = 0x2d8 => "LOGICAL*8",
            MPI_INTEGER8 = 0x2d9 => "INTEGER*8",
            MPI_REAL8 = 0x2da => "REAL*8",
            MPI_COMPLEX8 = 0x2db => "COMPLEX*8",
            MPI_LOGICAL16 = 0x2e0 => "LOGICAL*16",
            MPI_INTEGER16 = 0x2e1 => "INTEGER*16",
            MPI_REAL16 = 0x2e2 => "REAL*16",
            MPI_COMPLEX16 = 0x2e3 => "COMPLEX*16",
            MPI_COMPLEX32 = 0x2eb => "COMPLEX*32",
        }
    }
}
