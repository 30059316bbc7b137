/* A rank that is blocked for 2 s, in a receive, a send or a collective, uses under 5% of a core.
 * Ranks: 2 4 */
#include "check.h"

int main(void) {
    start();
    MPI_Barrier(WORLD);
    clock_t before = clock();
    if (rank == 0) {
        sleep(2);
        send_int(7, 1, 0, WORLD);
        if (size > 2) EQUAL(receive_int(2, 0, WORLD), 2);
    }
    if (rank == 1) EQUAL(receive_int(0, 0, WORLD), 7);
    if (rank == 2) MPI_Ssend(&rank, 1, MPI_INT, 0, 0, WORLD);
    MPI_Barrier(WORLD);
    CHECK(clock() - before < 0.05 * 2 * CLOCKS_PER_SEC);
    return MPI_Finalize();
}
