/* After fork, parent and child each have their own copy of a block from MPI_Alloc_mem, whoever writes or frees it.
 * Ranks: 1 2
 */
#include "check.h"


enum Deed { CHILD_WRITES, CHILD_FREES, CHILD_ALLOCATES, PARENT_WRITES, PARENT_FREES, DEEDS };

static char *filled(int len, int value) {
    char *block;
    MPI_Alloc_mem(len, MPI_INFO_NULL, &block);
    return memset(block, value, len);
}

static void is_filled(const char *block, int len, int value) {
    for (int at = len - 1; at >= 0; at -= 61) EQUAL(block[at], value);
}

static void await_child(void) {
    int status;
    CHECK(wait(&status) > 0);
    EQUAL(status, 0);
}

static void be_child(enum Deed deed, char *block, int len) {
    is_filled(block, len, 1);
    if (deed == CHILD_WRITES) memset(block, 2, len);
    if (deed == CHILD_FREES) MPI_Free_mem(block), _exit(0);
    if (deed == CHILD_ALLOCATES) filled(len, 2);
    if (!fork()) is_filled(block, len, deed == CHILD_WRITES ? 2 : 1), memset(block, 3, len), _exit(0);
    await_child();
    is_filled(block, len, deed == CHILD_WRITES ? 2 : 1);
    _exit(0);
}

static void fork_with(enum Deed deed, int len) {
    CONTEXT("deed %d on %d bytes", deed, len);
    char *block = filled(len, 1), *next = NULL, byte = 0;
    int go[2];
    CHECK(!pipe(go));
    if (!fork()) CHECK(read(go[0], &byte, 1) == 1), be_child(deed, block, len);
    if (deed == CHILD_ALLOCATES) next = filled(len, 4);
    if (deed == PARENT_WRITES) memset(block, 4, len);
    if (deed == PARENT_FREES) MPI_Free_mem(block), block = filled(len, 4);
    EQUAL(write(go[1], &byte, 1), 1);
    await_child();
    is_filled(block, len, deed >= PARENT_WRITES ? 4 : 1);
    if (next) is_filled(next, len, 4);
    MPI_Free_mem(block), MPI_Free_mem(next), close(go[0]), close(go[1]);
}

static void window_outlasts_a_fork(void) {
    char *block = filled(8, 1), five = 5;
    MPI_Win win;
    MPI_Win_create(block, 8, 1, MPI_INFO_NULL, WORLD, &win);
    if (!fork()) be_child(CHILD_WRITES, block, 8);
    await_child();
    MPI_Win_fence(0, win);
    MPI_Put(&five, 1, MPI_BYTE, next_rank(), 1, 1, MPI_BYTE, win);
    MPI_Win_fence(0, win);
    HOLDS(block, 1, 5, 1);
    MPI_Win_free(&win);
}

static char *pool;

static void before_fork(void) { pool[0]++; }

static void in_child(void) { pool[1] = 9; }

static void own_handlers_see_own_memory(void) {
    int forks = pool[0];
    if (!fork()) _exit(pool[0] != forks + 1 || pool[1] != 9);
    await_child();
    HOLDS(pool, forks + 1, 0);
}

int main(void) {
    pthread_atfork(before_fork, NULL, in_child);
    start();
    pool = filled(2, 0);
    own_handlers_see_own_memory();
    FOR(deed, DEEDS) fork_with(deed, 100), fork_with(deed, 1000001);
    fork_with(PARENT_WRITES, 129 << 20);
    window_outlasts_a_fork();
    return MPI_Finalize();
}
