/* A rank duplicates the world only after a receive, whose sender duplicates it first.
 * Report:   rank 0 waits in MPI_Comm_dup at @2 (main) for rank 1 to join the collective on MPI_COMM_WORLD
 * Report:   rank 1 waits in MPI_Recv at @1 (main) for a message from rank 0 with tag 0 on MPI_COMM_WORLD
 */
#include "deadlock.h"

int main(void) {
    start();
    MPI_Comm copy;
    if (rank == 0 && !WRONG) send_int(1, 1, 0, WORLD);
    if (rank == 1) MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, IGNORE); /* here */
    MPI_Comm_dup(WORLD, &copy);                                       /* here */
    if (rank == 0 && WRONG) send_int(1, 1, 0, WORLD);
    MPI_Comm_free(&copy);
    return MPI_Finalize();
}
