/* Two jobs that were started apart. With no argument it prints a port's name and serves; with the name it is the
 * client, which dies in the end.
 * Ranks: custom */
#include "check.h"

enum { COUNT = 300000 };

int main(int argc, char **argv) {
    start();
    char port[MPI_MAX_PORT_NAME];
    bool serves = argc == 1;
    if (serves && rank == 0) MPI_Open_port(MPI_INFO_NULL, port), puts(port), fflush(stdout);
    MPI_Comm other = serves ? GET(MPI_Comm, MPI_Comm_accept, port, MPI_INFO_NULL, 0, WORLD)
                            : GET(MPI_Comm, MPI_Comm_connect, argv[1], MPI_INFO_NULL, 0, WORLD);
    MPI_Comm all = GET(MPI_Comm, MPI_Intercomm_merge, other, !serves);
    EQUAL(sum_over(all, 1), 2 * size);
    EQUAL(size_of(GET(MPI_Comm, MPI_Comm_split_type, all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL)), size);

    int *values = sequence(COUNT, serves);
    MPI_Sendrecv_replace(values, COUNT, MPI_INT, rank, 0, rank, 0, other, MPI_STATUS_IGNORE);
    IS_SEQUENCE(values, COUNT, !serves);
    MPI_Barrier(all);
    if (!serves) MPI_Barrier(WORLD), _exit(9);
    FAILS_ON(other, MPI_ERR_PROC_ABORTED, MPI_Recv(values, 1, MPI_INT, rank, 0, other, MPI_STATUS_IGNORE));
    MPI_Finalize();
}
