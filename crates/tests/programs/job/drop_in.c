/* What only MPICH's ABI has, and that it is Tutti that runs, in a spawned child too.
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
#endif

int main(int argc, char **argv) {
    start();
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    GET(int, MPI_Get_library_version, version);
    CHECK(!strncmp(version, "Tutti", 5));
#ifdef MPICH
    extensions();
#endif
    MPI_Comm other = GET(MPI_Comm, MPI_Comm_get_parent);
    if (other == MPI_COMM_NULL)
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, &other, MPI_ERRCODES_IGNORE);
    printf("%d beside %d\n", size, sum_over(other, 1));
    MPI_Comm_disconnect(&other);
    MPI_Finalize();
}
