/* Windows that come and go in any order fit a small `ulimit -f`, and never share memory.
 * Ranks: 1
 */
#include "check.h"

#include <sys/resource.h>

int main(void) {
    enum { LIVE = 6, MOST = 900 << 10 };
    MPI_Win windows[LIVE];
    char *bases[LIVE];
    int lens[LIVE] = {0};
    /* The limit counts when a job's memory is made, so this process must be a job of its own. */
    CHECK(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){16 << 20, 16 << 20}) && !unsetenv("PMI_FD"));
    start();
    srand(1);
    FOR(turn, 300) {
        int k = rand() % LIVE;
        if (lens[k]) {
            for (int i = 0; i < lens[k]; i += 4096) EQUAL(bases[k][i], k + 1);
            MPI_Win_free(&windows[k]);
        }
        lens[k] = 1 + rand() % MOST;
        MPI_Win_allocate(lens[k], 1, MPI_INFO_NULL, WORLD, &bases[k], &windows[k]);
        memset(bases[k], k + 1, lens[k]);
    }
    FOR(k, LIVE) MPI_Win_free(&windows[k]);
    return MPI_Finalize();
}
