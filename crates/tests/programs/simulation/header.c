/* tutti_sim.h does the ordinary thing in a real run. With an argument, the run is simulated and counts CPU time.
 * Ranks: 2 */
#include "check.h"
#include <tutti_sim.h>

static void burn(double seconds) {
    for (clock_t began = clock(); clock() - began < seconds * CLOCKS_PER_SEC;) {}
}

int main(int argc, char **argv) {
    bool is_simulated = argc > 1;
    start();
    int runs = 0;
    TUTTI_FLOPS(0) runs++;
    EQUAL(runs, !is_simulated);

    /* The hosts are twice as fast as this machine counts as. */
    double began = MPI_Wtime();
    runs = 0;
    FOR(i, 20) TUTTI_SAMPLE(4) burn(0.005), runs++;
    EQUAL(runs, is_simulated ? 4 : 20);
    if (is_simulated) CHECK(MPI_Wtime() - began > 0.049 && MPI_Wtime() - began < 0.099);

    int *shared = tutti_shared_malloc(2 * sizeof *shared);
    shared[1 - rank] = 0;
    MPI_Barrier(WORLD);
    shared[rank] = 1;
    MPI_Barrier(WORLD);
    EQUAL(shared[1 - rank], is_simulated);
    tutti_shared_free(shared);
    return MPI_Finalize();
}
