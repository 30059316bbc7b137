//! The integer constants, other than error classes and those of the tool information interface.

constants! {
    "Versions of the standard and of its ABI" {
        "int" as i32 {
            // Programs take the version as a promise of the header's names, and Open MPI's has only those of 3.1 in full.
            MPI_VERSION = [5, 5, 3],
            MPI_SUBVERSION = [0, 0, 1],
            // -1 stands for an ABI other than the standard one.
            MPI_ABI_VERSION = [1, -1, -1],
            MPI_ABI_SUBVERSION = [0, -1, -1],
        }
    }

    "A status as an array of Fortran integers" {
        "int" as i32 {
            MPI_F_STATUS_SIZE = [8, 5, 6],
            MPI_F_SOURCE = [0, 2, 0],
            MPI_F_TAG = [1, 3, 1],
            MPI_F_ERROR = [2, 4, 2],
        }
    }

    "Longest strings" {
        "int" as i32 {
            MPI_MAX_DATAREP_STRING = [128, 128, 128],
            MPI_MAX_ERROR_STRING = [512, 512, 256],
            MPI_MAX_INFO_KEY = [256, 255, 36],
            MPI_MAX_INFO_VAL = [1024, 1024, 256],
            MPI_MAX_LIBRARY_VERSION_STRING = [8192, 8192, 256],
            MPI_MAX_OBJECT_NAME = [128, 128, 64],
            MPI_MAX_PORT_NAME = [1024, 256, 1024],
            MPI_MAX_PROCESSOR_NAME = [256, 128, 256],
            MPI_MAX_STRINGTAG_LEN = [1024, 256, 1024],
            MPI_MAX_PSET_NAME_LEN = [1024, 256, 512],
        }
    }

    "Bytes that each buffered send adds" {
        "int" as i32 {
            MPI_BSEND_OVERHEAD = [512, 96, 128],
        }
    }

    "File access modes" {
        "int" as i32 {
            MPI_MODE_APPEND = [1, 128, 128],
            MPI_MODE_CREATE = [2, 1, 1],
            MPI_MODE_DELETE_ON_CLOSE = [4, 16, 16],
            MPI_MODE_EXCL = [8, 64, 64],
            MPI_MODE_RDONLY = [16, 2, 2],
            MPI_MODE_RDWR = [32, 8, 8],
            MPI_MODE_SEQUENTIAL = [64, 256, 256],
            MPI_MODE_UNIQUE_OPEN = [128, 32, 32],
            MPI_MODE_WRONLY = [256, 4, 4],
        }
    }

    "Window assertions" {
        "int" as i32 {
            MPI_MODE_NOCHECK = [1024, 1024, 1],
            MPI_MODE_NOPRECEDE = [2048, 8192, 2],
            MPI_MODE_NOPUT = [4096, 4096, 4],
            MPI_MODE_NOSTORE = [8192, 2048, 8],
            MPI_MODE_NOSUCCEED = [16384, 16384, 16],
        }
    }

    "Wildcards and special ranks" {
        "int" as i32 {
            MPI_ANY_SOURCE = [-1, -2, -1],
            MPI_ANY_TAG = [-2, -1, -1],
            MPI_PROC_NULL = [-3, -1, -2],
            MPI_ROOT = [-4, -3, -4],
            MPI_UNDEFINED = [-32766, -32766, -32766],
        }
    }

    "Thread levels" {
        "int" as i32 {
            MPI_THREAD_SINGLE = [0, 0, 0],
            MPI_THREAD_FUNNELED = [1024, 1, 1],
            MPI_THREAD_SERIALIZED = [2048, 2, 2],
            MPI_THREAD_MULTIPLE = [4096, 3, 3],
        }
    }

    "Array orders and distributions" {
        "int" as i32 {
            MPI_ORDER_C = [12, 56, 0],
            MPI_ORDER_FORTRAN = [15, 57, 1],
            MPI_DISTRIBUTE_NONE = [16, 123, 2],
            MPI_DISTRIBUTE_BLOCK = [17, 121, 0],
            MPI_DISTRIBUTE_CYCLIC = [18, 122, 1],
            MPI_DISTRIBUTE_DFLT_DARG = [19, -49767, -1],
        }
    }

    "Datatype combiners" {
        "int" as i32 {
            MPI_COMBINER_NAMED = [101, 1, 0],
            MPI_COMBINER_DUP = [102, 2, 1],
            MPI_COMBINER_CONTIGUOUS = [103, 3, 2],
            MPI_COMBINER_VECTOR = [104, 4, 3],
            MPI_COMBINER_HVECTOR = [105, 6, 5],
            MPI_COMBINER_INDEXED = [106, 7, 6],
            MPI_COMBINER_HINDEXED = [107, 9, 8],
            MPI_COMBINER_INDEXED_BLOCK = [108, 10, 9],
            MPI_COMBINER_HINDEXED_BLOCK = [109, 19, 18],
            MPI_COMBINER_STRUCT = [110, 12, 11],
            MPI_COMBINER_SUBARRAY = [111, 13, 12],
            MPI_COMBINER_DARRAY = [112, 14, 13],
            MPI_COMBINER_F90_REAL = [113, 15, 14],
            MPI_COMBINER_F90_COMPLEX = [114, 16, 15],
            MPI_COMBINER_F90_INTEGER = [115, 17, 16],
            MPI_COMBINER_RESIZED = [116, 18, 17],
            MPI_COMBINER_VALUE_INDEX = [117, 20, 19],
        }
    }

    "Classes of Fortran types" {
        "int" as i32 {
            MPI_TYPECLASS_INTEGER = [192, 2, 1],
            MPI_TYPECLASS_REAL = [193, 1, 2],
            MPI_TYPECLASS_COMPLEX = [194, 3, 3],
        }
    }

    "Results of comparisons" {
        "int" as i32 {
            MPI_IDENT = [201, 0, 0],
            MPI_CONGRUENT = [202, 1, 1],
            MPI_SIMILAR = [203, 2, 2],
            MPI_UNEQUAL = [204, 3, 3],
        }
    }

    "Topologies" {
        "int" as i32 {
            MPI_CART = [211, 2, 1],
            MPI_GRAPH = [212, 1, 2],
            MPI_DIST_GRAPH = [213, 3, 3],
        }
    }

    "Ways to split a communicator" {
        "int" as i32 {
            MPI_COMM_TYPE_SHARED = [221, 1, 0],
            MPI_COMM_TYPE_HW_UNGUIDED = [222, 3, 12],
            MPI_COMM_TYPE_HW_GUIDED = [223, 2, 13],
            MPI_COMM_TYPE_RESOURCE_GUIDED = [224, 4, 14],
        }
    }

    "Window locks, flavours and memory models" {
        "int" as i32 {
            MPI_LOCK_EXCLUSIVE = [301, 234, 1],
            MPI_LOCK_SHARED = [302, 235, 2],
            MPI_WIN_FLAVOR_CREATE = [311, 1, 1],
            MPI_WIN_FLAVOR_ALLOCATE = [312, 2, 2],
            MPI_WIN_FLAVOR_DYNAMIC = [313, 3, 3],
            MPI_WIN_FLAVOR_SHARED = [314, 4, 4],
            MPI_WIN_UNIFIED = [321, 2, 0],
            MPI_WIN_SEPARATE = [322, 1, 1],
        }
    }

    "File positions" {
        "int" as i32 {
            MPI_SEEK_CUR = [401, 602, 602],
            MPI_SEEK_END = [402, 604, 604],
            MPI_SEEK_SET = [403, 600, 600],
        }
        "MPI_Offset" as i64 {
            MPI_DISPLACEMENT_CURRENT = [-1, -54278278, -54278278],
        }
    }

    "Attribute keys" {
        "int" as i32 {
            MPI_KEYVAL_INVALID = [0, 0x2400_0000, -1],
            MPI_TAG_UB = [501, 0x6440_0001, 0],
            MPI_IO = [502, 0x6440_0005, 2],
            MPI_HOST = [503, 0x6440_0003, 1],
            MPI_WTIME_IS_GLOBAL = [504, 0x6440_0007, 3],
            MPI_APPNUM = [505, 0x6440_000d, 4],
            MPI_LASTUSEDCODE = [506, 0x6440_000b, 5],
            MPI_UNIVERSE_SIZE = [507, 0x6440_0009, 6],
            MPI_WIN_BASE = [601, 0x6600_0001, 7],
            MPI_WIN_DISP_UNIT = [602, 0x6600_0005, 9],
            MPI_WIN_SIZE = [603, 0x6600_0003, 8],
            MPI_WIN_CREATE_FLAVOR = [604, 0x6600_0007, 10],
            MPI_WIN_MODEL = [605, 0x6600_0009, 11],
        }
    }

    "The attribute key of fault tolerance, which is not in the standard ABI" {
        "int" as i32 {
            MPIX_FT = [599, 0x6440_00ff, 12],
        }
    }
}
