/* Collectives have moved to their shard, and then one rank leaves one out.
 * Ranks: 3
 * Not simulated.
 * Report:   rank 0 waits in MPI_Recv at @2 (main) for a message from rank 1 with tag 0 on MPI_COMM_WORLD
 * Report:   ranks 1-2 wait in MPI_Barrier at @1 (main) for rank 0 to join the collective on MPI_COMM_WORLD
 */
#include "deadlock.h"

static void *warm_up(void *unused) {
    FOR(i, 8) MPI_Barrier(WORLD);
    return unused;
}

int main(void) {
    start_with(MPI_THREAD_MULTIPLE);
    FOR(turn, 2) pthread_join(thread(warm_up), NULL), warm_up(NULL);
    if (!WRONG || rank > 0) MPI_Barrier(WORLD); /* here */
    if (rank == 1) send_int(0, 0, 0, WORLD);
    if (rank == 0) MPI_Recv(&value, 1, MPI_INT, 1, 0, WORLD, IGNORE); /* here */
    return MPI_Finalize();
}
