//! The integer constants, other than error classes and those of the tool information interface.

tutti_abi::constants! {
    "Versions of the standard and of its ABI, which this is not" {
        "int" as i32 {
            MPI_VERSION = 5,
            MPI_SUBVERSION = 0,
            MPI_ABI_VERSION = -1,
            MPI_ABI_SUBVERSION = -1,
        }
    }

    "A status as an array of Fortran integers" {
        "int" as i32 {
            MPI_F_STATUS_SIZE = 5,
            MPI_F_SOURCE = 2,
            MPI_F_TAG = 3,
            MPI_F_ERROR = 4,
        }
    }

    "Longest strings" {
        "int" as i32 {
            MPI_MAX_DATAREP_STRING = 128,
            MPI_MAX_ERROR_STRING = 512,
            MPI_MAX_INFO_KEY = 255,
            MPI_MAX_INFO_VAL = 1024,
            MPI_MAX_LIBRARY_VERSION_STRING = 8192,
            MPI_MAX_OBJECT_NAME = 128,
            MPI_MAX_PORT_NAME = 256,
            MPI_MAX_PROCESSOR_NAME = 128,
            MPI_MAX_STRINGTAG_LEN = 256,
            MPI_MAX_PSET_NAME_LEN = 256,
        }
    }

    "Bytes that each buffered send adds" {
        "int" as i32 {
            MPI_BSEND_OVERHEAD = 96,
        }
    }

    "File access modes" {
        "int" as i32 {
            MPI_MODE_APPEND = 128,
            MPI_MODE_CREATE = 1,
            MPI_MODE_DELETE_ON_CLOSE = 16,
            MPI_MODE_EXCL = 64,
            MPI_MODE_RDONLY = 2,
            MPI_MODE_RDWR = 8,
            MPI_MODE_SEQUENTIAL = 256,
            MPI_MODE_UNIQUE_OPEN = 32,
            MPI_MODE_WRONLY = 4,
        }
    }

    "Window assertions" {
        "int" as i32 {
            MPI_MODE_NOCHECK = 1024,
            MPI_MODE_NOPRECEDE = 8192,
            MPI_MODE_NOPUT = 4096,
            MPI_MODE_NOSTORE = 2048,
            MPI_MODE_NOSUCCEED = 16384,
        }
    }

    "Wildcards and special ranks" {
        "int" as i32 {
            MPI_ANY_SOURCE = -2,
            MPI_ANY_TAG = -1,
            MPI_PROC_NULL = -1,
            MPI_ROOT = -3,
            MPI_UNDEFINED = -32766,
        }
    }

    "Thread levels" {
        "int" as i32 {
            MPI_THREAD_SINGLE = 0,
            MPI_THREAD_FUNNELED = 1,
            MPI_THREAD_SERIALIZED = 2,
            MPI_THREAD_MULTIPLE = 3,
        }
    }

    "Array orders and distributions" {
        "int" as i32 {
            MPI_ORDER_C = 56,
            MPI_ORDER_FORTRAN = 57,
            MPI_DISTRIBUTE_NONE = 123,
            MPI_DISTRIBUTE_BLOCK = 121,
            MPI_DISTRIBUTE_CYCLIC = 122,
            MPI_DISTRIBUTE_DFLT_DARG = -49767,
        }
    }

    "Datatype combiners" {
        "int" as i32 {
            MPI_COMBINER_NAMED = 1,
            MPI_COMBINER_DUP = 2,
            MPI_COMBINER_CONTIGUOUS = 3,
            MPI_COMBINER_VECTOR = 4,
            MPI_COMBINER_HVECTOR = 6,
            MPI_COMBINER_INDEXED = 7,
            MPI_COMBINER_HINDEXED = 9,
            MPI_COMBINER_INDEXED_BLOCK = 10,
            MPI_COMBINER_HINDEXED_BLOCK = 19,
            MPI_COMBINER_STRUCT = 12,
            MPI_COMBINER_SUBARRAY = 13,
            MPI_COMBINER_DARRAY = 14,
            MPI_COMBINER_F90_REAL = 15,
            MPI_COMBINER_F90_COMPLEX = 16,
            MPI_COMBINER_F90_INTEGER = 17,
            MPI_COMBINER_RESIZED = 18,
            MPI_COMBINER_VALUE_INDEX = 20,
        }
    }

    "Classes of Fortran types" {
        "int" as i32 {
            MPI_TYPECLASS_INTEGER = 2,
            MPI_TYPECLASS_REAL = 1,
            MPI_TYPECLASS_COMPLEX = 3,
        }
    }

    "Results of comparisons" {
        "int" as i32 {
            MPI_IDENT = 0,
            MPI_CONGRUENT = 1,
            MPI_SIMILAR = 2,
            MPI_UNEQUAL = 3,
        }
    }

    "Topologies" {
        "int" as i32 {
            MPI_CART = 2,
            MPI_GRAPH = 1,
            MPI_DIST_GRAPH = 3,
        }
    }

    "Ways to split a communicator" {
        "int" as i32 {
            MPI_COMM_TYPE_SHARED = 1,
            MPI_COMM_TYPE_HW_UNGUIDED = 3,
            MPI_COMM_TYPE_HW_GUIDED = 2,
            MPI_COMM_TYPE_RESOURCE_GUIDED = 4,
        }
    }

    "Window locks, flavours and memory models" {
        "int" as i32 {
            MPI_LOCK_EXCLUSIVE = 234,
            MPI_LOCK_SHARED = 235,
            MPI_WIN_FLAVOR_CREATE = 1,
            MPI_WIN_FLAVOR_ALLOCATE = 2,
            MPI_WIN_FLAVOR_DYNAMIC = 3,
            MPI_WIN_FLAVOR_SHARED = 4,
            MPI_WIN_UNIFIED = 2,
            MPI_WIN_SEPARATE = 1,
        }
    }

    "File positions" {
        "int" as i32 {
            MPI_SEEK_CUR = 602,
            MPI_SEEK_END = 604,
            MPI_SEEK_SET = 600,
        }
        "MPI_Offset" as i64 {
            MPI_DISPLACEMENT_CURRENT = -54278278,
        }
    }

    "Attribute keys" {
        "int" as i32 {
            MPI_KEYVAL_INVALID = 0x2400_0000,
            MPI_TAG_UB = 0x6440_0001,
            MPI_IO = 0x6440_0005,
            MPI_HOST = 0x6440_0003,
            MPI_WTIME_IS_GLOBAL = 0x6440_0007,
            MPI_APPNUM = 0x6440_000d,
            MPI_LASTUSEDCODE = 0x6440_000b,
            MPI_UNIVERSE_SIZE = 0x6440_0009,
            MPI_WIN_BASE = 0x6600_0001,
            MPI_WIN_DISP_UNIT = 0x6600_0005,
            MPI_WIN_SIZE = 0x6600_0003,
            MPI_WIN_CREATE_FLAVOR = 0x6600_0007,
            MPI_WIN_MODEL = 0x6600_0009,
        }
    }
}
