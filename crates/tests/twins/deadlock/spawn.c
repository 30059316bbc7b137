/* A parent and its child both receive.
 * Ranks: 1
 * Not simulated.
 * Report:   rank 0 waits in MPI_Recv at @1 (main) for a message from rank 0 of spawned job 1 with tag 1 on communicator "children"
 * Report:   rank 0 of spawned job 1 waits in MPI_Recv at @1 (main) for a message from rank 0 of the first job with tag 1 on MPI_COMM_PARENT
 */
#include "deadlock.h"

int main(int argc, char **argv) {
    start();
    MPI_Comm other = GET(MPI_Comm, MPI_Comm_get_parent);
    if (other == MPI_COMM_NULL) {
        MPI_Comm_spawn(argv[0], argv + 1, 1, MPI_INFO_NULL, 0, WORLD, &other, MPI_ERRCODES_IGNORE);
        MPI_Comm_set_name(other, "children");
    }
    if (!WRONG) send_int(1, 0, 1, other);
    MPI_Recv(&value, 1, MPI_INT, 0, 1, other, IGNORE); /* here */
    MPI_Comm_disconnect(&other);
    return MPI_Finalize();
}
