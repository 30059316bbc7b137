/* One rank leaves a loop a turn early, and waits for a message.
 * Ranks: 5
 * Report:   ranks 0-3 wait in MPI_Allreduce at @1 (main) for rank 4 to join the collective on MPI_COMM_WORLD
 * Report:   rank 4 waits in MPI_Recv at @2 (main) for a message from rank 0 with tag 0 on MPI_COMM_WORLD
 */
#include "deadlock.h"

int main(void) {
    start();
    FOR(i, 3 - (WRONG && rank == 4)) MPI_Allreduce(&rank, &value, 1, MPI_INT, MPI_SUM, WORLD); /* here */
    if (rank == 0) send_int(1, 4, 0, WORLD);
    if (rank == 4) MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, IGNORE); /* here */
    return MPI_Finalize();
}
