/* smpi.h does the ordinary thing in a real run. An argument says that the run is simulated: "timed" with CPU
 * time, "untimed" without, and "private" without shared allocations either. Ranks: 2 */
#include "check.h"
#include <smpi.h>

static bool is_simulated, is_timed, shares;

/* The ranks take turns, so that it is known who samples first. */
static void sample(void) {
    if (rank > 0) MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    int runs = 0, i;
    double began = MPI_Wtime();
    SMPI_SAMPLE_LOCAL(i = 0, i < 10, i++, 3, -1) runs++, smpi_execute_benched(1000);
    HOLDS(INTS(runs, i), is_simulated ? 3 : 10, 10);
    if (is_simulated) EQUAL((MPI_Wtime() - began + 500) / 1000, 10);

    runs = 0, began = MPI_Wtime();
    SMPI_SAMPLE_GLOBAL(int j = 0, j < 3, j++, 4, -1) runs++, smpi_execute_benched(1000);
    EQUAL(runs, is_timed && rank > 0 ? 1 : 3);
    if (is_simulated) EQUAL((MPI_Wtime() - began + 500) / 1000, 3);

    /* Equal times are steady after two runs, and 1000, 3000, 1000, ... within 20.3% after seven. */
    runs = 0;
    SMPI_SAMPLE_LOCAL(i = 0, i < 20, i++, 0, 0.2) runs++, smpi_execute_benched(1000);
    EQUAL(runs, is_simulated ? 2 : 20);
    runs = 0;
    SMPI_SAMPLE_LOCAL(i = 0, i < 20, i++, 15, 0.203) runs++, smpi_execute_benched(i % 2 ? 3000 : 1000);
    EQUAL(runs, is_simulated ? 7 : 20);

    runs = 0;
    FOR(turn, 4) SMPI_SAMPLE_LOCAL_TAG(i = 0, i < 5, i++, 3, -1, turn % 2 ? "odd" : "even") {
            runs++;
            if (i == 0) continue;
            break;
        }
    EQUAL(runs, is_simulated ? 6 : 8);
    if (rank == 0) MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
}

static void share(void) {
    size_t page = sysconf(_SC_PAGESIZE), bytes = 6 * page + 10;
    size_t blocks[] = {1, 2 * page + 1, 3 * page + 1, 3 * page + 2, 5 * page, bytes};
    char *memory = SMPI_PARTIAL_SHARED_MALLOC(bytes, blocks, 3);
    memset(memory, 0, bytes);
    MPI_Barrier(WORLD);
    if (rank == 0) memset(memory, 1, bytes);
    MPI_Barrier(WORLD);
    FOR(i, 7) EQUAL(memory[i * page + 1], rank == 0 || (shares && (i == 1 || i >= 5)));
    SMPI_SHARED_FREE(memory);
}

static void *count(int *calls) { return (void *)(intptr_t)++ * calls; }

int main(int argc, char **argv) {
    is_simulated = argc > 1;
    is_timed = is_simulated && !strcmp(argv[1], "timed");
    shares = is_simulated && strcmp(argv[1], "private");
    start();
    sample();
    share();
    int calls = 0;
    FOR(i, 4) EQUAL(SMPI_SHARED_CALL(count, i % 2 ? "odd" : "even", &calls), 1 + (is_simulated ? i % 2 : i));
    return MPI_Finalize();
}
