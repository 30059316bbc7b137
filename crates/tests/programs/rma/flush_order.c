/* Two ranks each raise a flag, synchronize, and get the other's. However they do so, one at least sees it raised.
 * Needs shared memory.
 * Ranks: 2
 */
#include "check.h"

enum { ROUNDS = 20000, LINE = 64 };
enum Write { PUT, ACCUMULATE, FETCH_AND_OP, COMPARE_AND_SWAP, STORE, WRITES };

static unsigned char seen[ROUNDS], *flags;
static MPI_Win win;

static void raise_flag(enum Write how, MPI_Aint at) {
    static unsigned char zero = 0, one = 1, old;
    if (how == PUT) MPI_Put(&one, 1, MPI_BYTE, rank, at, 1, MPI_BYTE, win);
    if (how == ACCUMULATE) MPI_Accumulate(&one, 1, MPI_BYTE, rank, at, 1, MPI_BYTE, MPI_REPLACE, win);
    if (how == FETCH_AND_OP) MPI_Fetch_and_op(&one, &old, MPI_BYTE, rank, at, MPI_BOR, win);
    if (how == COMPARE_AND_SWAP) MPI_Compare_and_swap(&one, &zero, &old, MPI_BYTE, rank, at, win);
    if (how == STORE) flags[at] = one;
}

static void get_others(int round) {
    MPI_Get(&seen[round], 1, MPI_BYTE, !rank, round * LINE, 1, MPI_BYTE, win);
    MPI_Win_flush(!rank, win);
}

int main(void) {
    start();
    MPI_Win_allocate(ROUNDS * LINE, 1, MPI_INFO_NULL, WORLD, &flags, &win);
    MPI_Win_lock_all(0, win);
    FOR(how, WRITES) {
        CONTEXT("write %d", how);
        memset(flags, 0, ROUNDS * LINE);
        MPI_Win_sync(win);
        MPI_Barrier(WORLD);
        FOR(round, ROUNDS) {
            get_others(round); /* With the line in this cache, the other's store is slow and this rank's load quick. */
            MPI_Barrier(WORLD);
            raise_flag(how, round * LINE);
            if (round % 2) MPI_Win_flush(rank, win);
            else MPI_Win_flush_all(win);
            get_others(round);
        }
        MPI_Allreduce(MPI_IN_PLACE, seen, ROUNDS, MPI_BYTE, MPI_BOR, WORLD);
        FOR(round, ROUNDS) EQUAL(seen[round], 1);
    }
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    return MPI_Finalize();
}
