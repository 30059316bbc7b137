/* A put initializes its target, and may itself carry bytes that are not. `sanitizers.rs` runs this under Valgrind.
 * Ranks: 2
 */
#include "check.h"

enum { COUNT = 20 };

int main(void) {
    start();
    int *in = malloc(COUNT * sizeof *in), *out = malloc(COUNT * sizeof *out);
    FOR(i, COUNT - 1) out[i] = rank + i;
    MPI_Win win = GET(MPI_Win, MPI_Win_create, in, COUNT * sizeof *in, sizeof *in, MPI_INFO_NULL, WORLD);
    MPI_Win_lock(MPI_LOCK_SHARED, next_rank(), 0, win);
    MPI_Put(out, COUNT, MPI_INT, next_rank(), 0, COUNT, MPI_INT, win);
    MPI_Win_unlock(next_rank(), win);
    MPI_Win_free(&win);
    IS_SEQUENCE(in, COUNT - 1, previous_rank());
    free(in), free(out);
    return MPI_Finalize();
}
