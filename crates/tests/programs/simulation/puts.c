/* Rank 1 writes runs of many lengths, which arrive at as many instants, and before the flush that follows
 * them only if the argument is `ahead`. Ranks: custom */
#include "check.h"

enum { PUTS = 100 };

int main(int argc, char **argv) {
    start();
    int *cells, *values = sequence(2 * PUTS, 0);
    MPI_Win win;
    MPI_Win_allocate(PUTS * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &cells, &win);
    FOR(turn, 10) {
        MPI_Win_fence(0, win);
        FOR(i, rank == 1 ? PUTS : 0) {
            int count = turn % 2 ? PUTS - i : i + 1;
            MPI_Accumulate(values + i, count, MPI_INT, 0, 0, count, MPI_INT, MPI_REPLACE, win);
        }
        if (argc > 1 && !strcmp(argv[1], "ahead")) usleep(100000);
        MPI_Win_fence(0, win);
        FOR(i, rank == 0 ? PUTS : 0) EQUAL(cells[i], PUTS - 1 + (turn % 2 ? 0 : i));
    }
    free(values);
    MPI_Win_free(&win);
    return MPI_Finalize();
}
