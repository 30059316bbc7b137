/* When a window gets its pages, and what a target does that has none to spare.
 * Ranks: 2
 */
#include "window.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

enum { PART = 16 << 20 };

static long host_bytes(void) {
    struct sysinfo host;
    CHECK(sysinfo(&host) == 0);
    return (host.totalram + host.totalswap) * host.mem_unit;
}

static bool overcommits(void) {
    FILE *mode = fopen("/proc/sys/vm/overcommit_memory", "r");
    bool is_strict = mode && fgetc(mode) == '2';
    if (mode) fclose(mode);
    return !is_strict;
}

static void is_untouched(char *base) {
    unsigned char resident;
    CHECK(mincore((void *)((uintptr_t)(base + PART / 2) & -(long)getpagesize()), 1, &resident) == 0);
    CHECK(!(resident & 1));
}

/* Windows take no pages, and yet they use up what any rank of the host can get, until they are freed. */
static void reserved(const char *messages) {
    MPI_Info info = info_with("tutti_messages", messages);
    long bytes = host_bytes() / 64 + PART;
    MPI_Win windows[64];
    int made = 0, code = MPI_SUCCESS;
    char *base;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN), MPI_Comm_set_errhandler(SELF, MPI_ERRORS_RETURN);
    while (made < 64 && !(code = MPI_Win_allocate(rank ? bytes : 0, 1, info, WORLD, &base, &windows[made]))) {
        if (rank) is_untouched(base);
        made++;
    }
    EQUAL(GET(int, MPI_Error_class, code), MPI_ERR_NO_MEM);
    /* Other programs may have freed some memory meanwhile. */
    long half = bytes * (made / 2 + 1);
    FAILS(MPI_ERR_NO_MEM, MPI_Win_allocate_shared(half, 1, MPI_INFO_NULL, SELF, &base, &win));
    /* A block may be used sparsely, so it is there whenever malloc has one. */
    void *volatile plain = malloc(half);
    if (plain) {
        free(plain);
        EQUAL(MPI_Alloc_mem(half, MPI_INFO_NULL, &base), MPI_SUCCESS);
        is_untouched(base), MPI_Free_mem(base);
    }
    FOR(i, made) MPI_Win_free(&windows[i]);
    MPI_Barrier(WORLD);
    if (made > 4) {
        if (rank) EQUAL(MPI_Win_allocate_shared(half, 1, MPI_INFO_NULL, SELF, &base, &win), MPI_SUCCESS);
        if (rank) is_untouched(base), MPI_Win_free(&win);
    }
    MPI_Barrier(WORLD);
    MPI_Info_free(&info);
}

/* The gaps that align a window's parts take no pages, and use up nothing. */
static void gaps_are_free(void) {
    enum { MOST = 512 };
    MPI_Info info = info_with("mpi_minimum_memory_alignment", "1073741824");
    MPI_Win windows[MOST];
    int count = host_bytes() >> 31 < MOST ? (host_bytes() >> 31) + 1 : MOST;
    char *base;
    FOR(i, count) MPI_Win_allocate(8, 1, info, WORLD, &base, &windows[i]);
    EQUAL(MPI_Win_allocate(PART, 1, MPI_INFO_NULL, WORLD, &base, &win), MPI_SUCCESS);
    MPI_Win_free(&win);
    FOR(i, count) MPI_Win_free(&windows[i]);
    MPI_Info_set(info, "tutti_messages", "true");
    MPI_Win_allocate(8, 1, info, WORLD, &base, &win);
    is_untouched(base - 2 * PART);
    MPI_Win_free(&win), MPI_Info_free(&info);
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
    if (overcommits()) gaps_are_free(), reserved("false"), reserved("true");
    else puts("skipped: this host gives shared memory its pages at once");
    no_room_to_stage();
    return MPI_Finalize();
}
