/* Blocks of MPI_Alloc_mem of any size are aligned and apart, and a window over one needs no messages.
 * Needs shared memory.
 * Ranks: 2 3
 */
#include "check.h"

enum { BLOCKS = 300, TURNS = 3000 };

static struct Block {
    unsigned char *base;
    int len;
} blocks[BLOCKS];

static void allocate(int index) {
    struct Block *block = &blocks[index];
    char alignment[16];
    snprintf(alignment, sizeof alignment, "%d", 1 << rand() % 19);
    MPI_Info info = info_with("mpi_minimum_memory_alignment", rand() % 4 ? "1" : alignment);
    block->len = rand() % (1 << rand() % 19);
    MPI_Alloc_mem(block->len, info, &block->base);
    EQUAL((uintptr_t)block->base % atoi(value_of(info, "mpi_minimum_memory_alignment")), 0);
    memset(block->base, index, block->len);
    MPI_Info_free(&info);
}

static void release(int index) {
    FOR(at, blocks[index].len) EQUAL(blocks[index].base[at], index % 256);
    MPI_Free_mem(blocks[index].base);
}

/* Reads the last byte of the next rank's block, which is as long as this rank's. */
static void expose(int index) {
    MPI_Win win;
    unsigned char last = 0;
    int len = blocks[index].len;
    MPI_Win_create(blocks[index].base, len, 1, MPI_INFO_NULL, WORLD, &win);
    MPI_Info info = GET(MPI_Info, MPI_Win_get_info, win);
    EQUAL_TEXT(value_of(info, "tutti_messages"), "false");
    MPI_Info_free(&info);
    MPI_Win_fence(0, win);
    MPI_Get(&last, 1, MPI_BYTE, next_rank(), len - 1, 1, MPI_BYTE, win);
    MPI_Win_fence(0, win);
    EQUAL(last, index % 256);
    MPI_Win_free(&win);
}

/* Past the limit on mappings, a window uses messages. */
static void many_windows(void) {
    enum { WINDOWS = 9000 };
    static MPI_Win windows[WINDOWS];
    int *base, got = -1;
    MPI_Alloc_mem(sizeof *base, MPI_INFO_NULL, &base);
    *base = rank;
    FOR(i, WINDOWS) MPI_Win_create(base, sizeof *base, 1, MPI_INFO_NULL, WORLD, &windows[i]);
    MPI_Win last = windows[WINDOWS - 1];
    EQUAL_TEXT(value_of(GET(MPI_Info, MPI_Win_get_info, last), "tutti_messages"), "true");
    MPI_Win_fence(0, last);
    MPI_Get(&got, 1, MPI_INT, next_rank(), 0, 1, MPI_INT, last);
    MPI_Win_fence(0, last);
    EQUAL(got, next_rank());
    FOR(i, WINDOWS) MPI_Win_free(&windows[i]);
    MPI_Free_mem(base);
}

int main(void) {
    start();
    srand(1);
    FOR(index, BLOCKS) allocate(index);
    FOR(turn, TURNS) {
        int index = rand() % BLOCKS;
        CONTEXT("turn %d", turn);
        if (turn % 50 == 0 && blocks[index].len > 0) expose(index);
        release(index);
        allocate(index);
    }
    FOR(index, BLOCKS) release(index);
    if (size == 2) many_windows();
    return MPI_Finalize();
}
