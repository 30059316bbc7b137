/* Accumulates of all sizes lose no update, whichever ranks and threads issue them at once.
 * Ranks: 1 2 4
 */

#include "window.h"

enum { ROUNDS = 100, LONGS = 3000, THREADS = 2 };

static void *add_to_all(void *tickets) {
    long *ones = malloc(LONGS * sizeof *ones), ticket;
    FOR(i, LONGS) ones[i] = 1;
    FOR(round, ROUNDS) {
        MPI_Accumulate(ones, LONGS, MPI_LONG, 0, at(0, 2), LONGS, MPI_LONG, MPI_SUM, win);
        MPI_Accumulate(ones, 1, MPI_LONG, 0, at(0, 2), 1, MPI_LONG, MPI_SUM, win);
        MPI_Fetch_and_op(ones, &ticket, MPI_LONG, 0, at(0, 0), MPI_SUM, win);
        MPI_Win_flush(0, win);
        *(int *)tickets += ticket;
    }
    free(ones);
    return NULL;
}

static void sums(void) {
    int tickets[THREADS] = {0}, all = size * THREADS * ROUNDS;
    pthread_t threads[THREADS];
    MPI_Win_lock_all(0, win);
    FOR(i, THREADS) pthread_create(&threads[i], NULL, add_to_all, &tickets[i]);
    FOR(i, THREADS) pthread_join(threads[i], NULL);
    MPI_Win_unlock_all(win);
    EQUAL(sum_over(WORLD, tickets[0] + tickets[1]), all * (all - 1) / 2);
    if (rank == 0)
        FOR(i, LONGS + 1) EQUAL(((long *)local)[i], i == 1 ? 2 * all : all);
}

/* A spin lock in the first int guards a plain counter in the second. */
static void swaps(void) {
    int last = size - 1, holder, counter;
    MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
    FOR(round, 20) {
        do {
            MPI_Compare_and_swap(&(int){rank + 1}, &(int){0}, &holder, MPI_INT, last, at(last, 0), win);
            MPI_Win_flush(last, win);
        } while (holder != 0);
        MPI_Get(&counter, 1, MPI_INT, last, at(last, 1), 1, MPI_INT, win);
        MPI_Win_flush_local_all(win);
        put_int(counter + 1, last, 1);
        MPI_Win_flush_all(win);
        MPI_Fetch_and_op(INTS(0), &holder, MPI_INT, last, at(last, 0), MPI_REPLACE, win);
        MPI_Win_flush(last, win);
        EQUAL(holder, rank + 1);
    }
    MPI_Barrier(WORLD);
    EQUAL(fetch_int(last, 1), 20 * size);
    MPI_Win_unlock_all(win);
}

int main(void) {
    start_with(MPI_THREAD_MULTIPLE);
    EACH_WAY(way) {
        open_window(way, 2 * (LONGS + 1)), sums(), close_window();
        open_window(way, 2), swaps(), close_window();
    }
    return MPI_Finalize();
}
