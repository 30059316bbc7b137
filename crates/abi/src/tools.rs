//! The constants of the tool information interface.

constants! {
    "Handles of the tool information interface" {
        "MPI_T_enum" as u32 {
            MPI_T_ENUM_NULL = 0,
        }
        "MPI_T_cvar_handle" as u32 {
            MPI_T_CVAR_HANDLE_NULL = 0,
        }
        "MPI_T_pvar_session" as u32 {
            MPI_T_PVAR_SESSION_NULL = 0,
        }
        "MPI_T_pvar_handle" as u32 {
            MPI_T_PVAR_HANDLE_NULL = 0,
            MPI_T_PVAR_ALL_HANDLES = 1,
        }
    }

    "Safety levels of event callbacks" {
        "int" as i32 {
            MPI_T_CB_REQUIRE_NONE = 0,
            MPI_T_CB_REQUIRE_MPI_RESTRICTED = 3,
            MPI_T_CB_REQUIRE_THREAD_SAFE = 15,
            MPI_T_CB_REQUIRE_ASYNC_SIGNAL_SAFE = 63,
        }
    }

    "Orderings of event sources" {
        "int" as i32 {
            MPI_T_SOURCE_ORDERED = 1,
            MPI_T_SOURCE_UNORDERED = 2,
        }
    }

    "Verbosity levels" {
        "int" as i32 {
            MPI_T_VERBOSITY_USER_BASIC = 9,
            MPI_T_VERBOSITY_USER_DETAIL = 10,
            MPI_T_VERBOSITY_USER_ALL = 12,
            MPI_T_VERBOSITY_TUNER_BASIC = 17,
            MPI_T_VERBOSITY_TUNER_DETAIL = 18,
            MPI_T_VERBOSITY_TUNER_ALL = 20,
            MPI_T_VERBOSITY_MPIDEV_BASIC = 33,
            MPI_T_VERBOSITY_MPIDEV_DETAIL = 34,
            MPI_T_VERBOSITY_MPIDEV_ALL = 36,
        }
    }

    "Objects that variables and events bind to" {
        "int" as i32 {
            MPI_T_BIND_NO_OBJECT = 1,
            MPI_T_BIND_MPI_COMM = 2,
            MPI_T_BIND_MPI_DATATYPE = 3,
            MPI_T_BIND_MPI_ERRHANDLER = 4,
            MPI_T_BIND_MPI_FILE = 5,
            MPI_T_BIND_MPI_GROUP = 6,
            MPI_T_BIND_MPI_OP = 7,
            MPI_T_BIND_MPI_REQUEST = 8,
            MPI_T_BIND_MPI_WIN = 9,
            MPI_T_BIND_MPI_MESSAGE = 10,
            MPI_T_BIND_MPI_INFO = 11,
            MPI_T_BIND_MPI_SESSION = 12,
        }
    }

    "Scopes of control variables" {
        "int" as i32 {
            MPI_T_SCOPE_CONSTANT = 1,
            MPI_T_SCOPE_READONLY = 2,
            MPI_T_SCOPE_LOCAL = 3,
            MPI_T_SCOPE_GROUP = 4,
            MPI_T_SCOPE_GROUP_EQ = 5,
            MPI_T_SCOPE_ALL = 6,
            MPI_T_SCOPE_ALL_EQ = 7,
        }
    }

    "Classes of performance variables" {
        "int" as i32 {
            MPI_T_PVAR_CLASS_STATE = 1,
            MPI_T_PVAR_CLASS_LEVEL = 2,
            MPI_T_PVAR_CLASS_SIZE = 3,
            MPI_T_PVAR_CLASS_PERCENTAGE = 4,
            MPI_T_PVAR_CLASS_HIGHWATERMARK = 5,
            MPI_T_PVAR_CLASS_LOWWATERMARK = 6,
            MPI_T_PVAR_CLASS_COUNTER = 7,
            MPI_T_PVAR_CLASS_AGGREGATE = 8,
            MPI_T_PVAR_CLASS_TIMER = 9,
            MPI_T_PVAR_CLASS_GENERIC = 10,
        }
    }
}
