/* Under a small `ulimit -f`, MPI_Alloc_mem leaves the job's shared memory to the rings.
 * Ranks: 2
 */
#include "check.h"

#include <sys/resource.h>

int main(void) {
    void *blocks[200];
    CHECK(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){16 << 20, 16 << 20}));
    start();
    FOR(i, LENGTH(blocks)) MPI_Alloc_mem(128 << 10, MPI_INFO_NULL, &blocks[i]);
    FOR(step, size) {
        int from = (rank + size - step) % size, got = -1;
        MPI_Sendrecv(&rank, 1, MPI_INT, (rank + step) % size, 0, &got, 1, MPI_INT, from, 0, WORLD, MPI_STATUS_IGNORE);
        EQUAL(got, from);
    }
    FOR(i, LENGTH(blocks)) MPI_Free_mem(blocks[i]);
    return MPI_Finalize();
}
