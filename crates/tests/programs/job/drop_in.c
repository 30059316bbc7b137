/* What only one maker's ABI has, and that it is Tutti that runs, in a spawned child too.
 * Ranks: custom
 */
#include "check.h"

#ifdef MPICH
static void extensions(void) {
    int major, minor;
    MPI_Abi_get_version(&major, &minor);
    CHECK(major == -1 && minor == -1);
    uint16_t half = 0x3e00, brain = 0x3fc0; /* 1.5 in each */
    MPI_Reduce_local(&(uint16_t){half}, &half, 1, MPIX_C_FLOAT16, MPI_SUM);
    EQUAL(half, 0x4200);
    MPI_Reduce_local(&(uint16_t){brain}, &brain, 1, MPIX_BFLOAT16, MPI_SUM);
    EQUAL(brain, 0x4040);
    MPI_Request request;
    FAILS(MPI_ERR_UNSUPPORTED_OPERATION, MPIX_Isend_enqueue(&rank, 1, MPI_INT, 0, 0, WORLD, &request));
    FAILS(MPI_ERR_UNSUPPORTED_OPERATION, MPIX_Irecv_enqueue(&rank, 1, MPI_INT, 0, 0, WORLD, &request));
    FAILS(MPI_ERR_UNSUPPORTED_OPERATION, MPIX_Waitall_enqueue(0, &request, NULL));
    /* Here it is not MPI_STATUS_IGNORE, but must do no harm. */
    EQUAL(MPI_Recv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD, NULL), MPI_SUCCESS);
}
#elif defined OPEN_MPI
#include <mpi-ext.h>

static int sharing(int split_type) {
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_split_type, WORLD, split_type, 0, MPI_INFO_NULL);
    int ranks = GET(int, MPI_Comm_size, comm);
    MPI_Comm_free(&comm);
    return ranks;
}

static void extensions(void) {
    int major, minor;
    MPI_Get_version(&major, &minor);
    CHECK(major == MPI_VERSION && minor == MPI_SUBVERSION);
    uint16_t half = 0x3e00; /* 1.5 */
    MPI_Reduce_local(&(uint16_t){half}, &half, 1, MPIX_C_FLOAT16, MPI_SUM);
    EQUAL(half, 0x4200);
    EQUAL(sharing(OMPI_COMM_TYPE_HOST), size);
    for (int type = OMPI_COMM_TYPE_HWTHREAD; type < OMPI_COMM_TYPE_HOST; type++) CHECK(sharing(type) >= 1);
    CHECK(MPI_Comm_c2f(WORLD) == 0 && MPI_Comm_f2c(2) == MPI_COMM_NULL && MPI_Type_f2c(7) == MPI_INTEGER);
    FAILS(MPI_ERR_COMM, MPI_Barrier(NULL));
    FAILS(MPI_ERR_COMM, MPI_Barrier((MPI_Comm)MPI_INT));
}
#endif

int main(int argc, char **argv) {
    start();
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    GET(int, MPI_Get_library_version, version);
    CHECK(!strncmp(version, "Tutti", 5));
#if defined MPICH || defined OPEN_MPI
    extensions();
#endif
    MPI_Comm other = GET(MPI_Comm, MPI_Comm_get_parent);
    if (other == MPI_COMM_NULL)
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, &other, MPI_ERRCODES_IGNORE);
    printf("%d beside %d\n", size, sum_over(other, 1));
    MPI_Comm_disconnect(&other);
    MPI_Finalize();
}
