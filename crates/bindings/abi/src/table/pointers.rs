//! The addresses that stand for something other than memory or code.
//!
//! MPICH's header takes `MPI_UNWEIGHTED`, `MPI_WEIGHTS_EMPTY` and the `DUP_FN`s from symbols of the library, so
//! their values are Tutti's to choose. They are those of the standard ABI. So are those of Open MPI's callbacks,
//! which are all symbols but `MPI_CONVERSION_FN_NULL`.

constants! {
    "Special buffer addresses" {
        "void*" as usize {
            MPI_BOTTOM = [0, 0, 0],
            MPI_IN_PLACE = [1, usize::MAX, 1],
            MPI_BUFFER_AUTOMATIC = [2, usize::MAX - 1, 4],
        }
    }

    "Arguments that are empty or ignored" {
        "char**" as usize {
            MPI_ARGV_NULL = [0, 0, 0],
        }
        "char***" as usize {
            MPI_ARGVS_NULL = [0, 0, 0],
        }
        "int*" as usize {
            MPI_ERRCODES_IGNORE = [0, 0, 0],
        }
        "MPI_Status*" as usize {
            MPI_STATUS_IGNORE = [0, 1, 0],
            MPI_STATUSES_IGNORE = [0, 1, 0],
        }
        "int*" as usize {
            MPI_UNWEIGHTED = [10, 10, 2],
            MPI_WEIGHTS_EMPTY = [11, 11, 3],
        }
    }

    "Predefined callbacks" {
        "MPI_Copy_function*" as usize {
            MPI_NULL_COPY_FN = [0, 0, 0],
            MPI_DUP_FN = [1, 1, 1],
        }
        "MPI_Delete_function*" as usize {
            MPI_NULL_DELETE_FN = [0, 0, 0],
        }
        "MPI_Comm_copy_attr_function*" as usize {
            MPI_COMM_NULL_COPY_FN = [0, 0, 0],
            MPI_COMM_DUP_FN = [1, 1, 1],
        }
        "MPI_Comm_delete_attr_function*" as usize {
            MPI_COMM_NULL_DELETE_FN = [0, 0, 0],
        }
        "MPI_Type_copy_attr_function*" as usize {
            MPI_TYPE_NULL_COPY_FN = [0, 0, 0],
            MPI_TYPE_DUP_FN = [1, 1, 1],
        }
        "MPI_Type_delete_attr_function*" as usize {
            MPI_TYPE_NULL_DELETE_FN = [0, 0, 0],
        }
        "MPI_Win_copy_attr_function*" as usize {
            MPI_WIN_NULL_COPY_FN = [0, 0, 0],
            MPI_WIN_DUP_FN = [1, 1, 1],
        }
        "MPI_Win_delete_attr_function*" as usize {
            MPI_WIN_NULL_DELETE_FN = [0, 0, 0],
        }
        "MPI_Datarep_conversion_function*" as usize {
            MPI_CONVERSION_FN_NULL = [0, 0, 0],
        }
        "MPI_Datarep_conversion_function_c*" as usize {
            MPI_CONVERSION_FN_NULL_C = [0, 0, 0],
        }
    }
}
