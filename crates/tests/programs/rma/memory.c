/* When a window gets its pages, and what a target does that has none to spare.
 * Ranks: 2
 */
#include "window.h"

#include <sys/mman.h>
#include <sys/resource.h>

/* The parts are small, but the whole is not. */
static void populated(void) {
    enum { BYTES = 768 << 10 };
    static unsigned char resident[BYTES / 4096];
    long page = getpagesize();
    MPI_Win_allocate(BYTES, 1, MPI_INFO_NULL, WORLD, &local, &win);
    void *first = (void *)((uintptr_t)local & -page);
    CHECK(mincore(first, BYTES, resident) == 0);
    if (madvise(first, page, MADV_POPULATE_WRITE)) puts("skipped: this kernel cannot populate memory");
    else FOR(i, BYTES / page) CHECK(resident[i] & 1);
    MPI_Win_free(&win);
}

static void no_room_to_stage(void) {
    enum { COUNT = 64 << 20, SOME = 5000 };
    int *data = sequence(SOME, 1), *ints = calloc(COUNT, sizeof(int));
    struct rlimit before;
    MPI_Win_create(ints, COUNT * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_fence(0, win);
    getrlimit(RLIMIT_AS, &before);
    long pages;
    FILE *usage = fopen("/proc/self/statm", "r");
    CHECK(fscanf(usage, "%ld", &pages) == 1 && !fclose(usage));
    CHECK(!setrlimit(RLIMIT_AS, &(struct rlimit){pages * getpagesize() + (160 << 20), before.rlim_max}));
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    MPI_Win_lock_all(0, win);
    MPI_Accumulate(data, SOME, MPI_INT, next_rank(), 0, COUNT, MPI_INT, MPI_SUM, win);
    EQUAL(GET(int, MPI_Error_class, MPI_Win_flush(next_rank(), win)), MPI_ERR_NO_MEM);
    MPI_Accumulate(data, SOME, MPI_INT, next_rank(), 0, SOME, MPI_INT, MPI_SUM, win);
    EQUAL(MPI_Win_unlock_all(win), MPI_SUCCESS);
    MPI_Win_free(&win);
    setrlimit(RLIMIT_AS, &before);
    IS_SEQUENCE(ints, SOME, 1);
    free(data), free(ints);
}

int main(void) {
    start();
    populated();
    no_room_to_stage();
    return MPI_Finalize();
}
