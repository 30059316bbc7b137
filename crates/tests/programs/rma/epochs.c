/* What each kind of synchronization promises.
 * Ranks: 3 4
 */
#include <dirent.h>

#include "window.h"

static void general_active_target(int assert) {
    MPI_Group origin = group_of_rank(previous_rank()), target = group_of_rank(next_rank());
    FOR(round, 10) {
        local[0] = -1;
        MPI_Win_post(origin, assert, win);
        EQUAL(round == 0 ? GET(int, MPI_Win_test, win) : 0, 0);
        if (assert || round == 0) MPI_Barrier(WORLD);
        MPI_Win_start(target, assert, win);
        put_int(round + rank, next_rank(), 0);
        MPI_Win_complete(win);
        if (round % 2) MPI_Win_wait(win);
        else
            while (!GET(int, MPI_Win_test, win)) {
            }
        EQUAL(local[0], round + previous_rank());
    }
    MPI_Group_free(&origin), MPI_Group_free(&target);
}

/* Writers keep two ints equal, a step at a time. Rank 1 polls under shared locks, which must not starve them.
 */
static void locks_exclude(void) {
    for (int round = 0, first = 0; rank == 1 ? first < 20 * (size - 1) : round < 20; round++) {
        if (rank != 1) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        else if (round % 2) MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
        else MPI_Win_lock_all(0, win);
        first = fetch_int(0, 1);
        EQUAL(fetch_int(0, 2), first);
        if (rank != 1) put_int(first + 1, 0, 1), MPI_Win_flush(0, win), put_int(first + 1, 0, 2);
        if (rank != 1 || round % 2) MPI_Win_unlock(0, win);
        else MPI_Win_unlock_all(win);
    }
}

/* Rank 0 holds a shared lock until rank 2 has had one, while rank 1 waits for the exclusive one. */
static void waiting_is_not_holding(void) {
    if (rank == 0) MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
    MPI_Barrier(WORLD);
    if (rank == 0) receive_int(2, 0, WORLD), MPI_Win_unlock(0, win);
    if (rank == 1) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        EQUAL(fetch_int(0, 3), 9);
        MPI_Win_unlock(0, win);
    }
    if (rank == 2) {
        usleep(10000);
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win), put_int(9, 0, 3), MPI_Win_unlock(0, win);
        send_int(0, 0, 0, WORLD);
    }
}

/* Rank 0 calls nothing until rank 1 has been through two whole epochs with it. */
static void target_computes(void) {
    enum { COUNT = 50000 };
    if (rank == 0) {
        while (!__atomic_load_n(&local[4], __ATOMIC_ACQUIRE)) usleep(100);
        IS_SEQUENCE(local + 6, COUNT, 1);
    } else if (rank == 1) {
        int *data = sequence(COUNT, 1);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        MPI_Accumulate(data, COUNT, MPI_INT, 0, at(0, 6), COUNT, MPI_INT, MPI_SUM, win);
        MPI_Win_unlock(0, win);
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win), put_int(1, 0, 4), MPI_Win_unlock(0, win);
        free(data);
    }
}

/* Rank 1 gets to its put only if rank 0's loop moves a message. */
static void polling_makes_progress(void) {
    MPI_Request request;
    int word = 0;
    MPI_Win_lock_all(0, win);
    if (rank == 0) {
        MPI_Irecv(&word, 1, MPI_INT, 1, 0, WORLD, &request);
        while (!*(volatile int *)&local[5]) MPI_Win_sync(win);
        await(&request);
        EQUAL(word, 1);
    } else if (rank == 1) {
        MPI_Ssend(&rank, 1, MPI_INT, 0, 0, WORLD), put_int(1, 0, 5);
    }
    MPI_Win_unlock_all(win);
}

static int threads(void) {
    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    while (readdir(tasks)) count++;
    closedir(tasks);
    return count;
}

static void one_thread_while_needed(int before) {
    MPI_Win wins[3];
    MPI_Info no_locks = info_with("no_locks", "true");
    /* The kernel may list a thread for a moment after it has been joined. */
    while (threads() != before) usleep(100);
    FOR(i, 3) {
        MPI_Win_create(&rank, sizeof rank, 1, i ? MPI_INFO_NULL : no_locks, WORLD, &wins[i]);
        EQUAL(threads(), before + (i > 0));
    }
    MPI_Win_free(&wins[1]), MPI_Win_free(&wins[2]);
    while (threads() != before) usleep(100);
    MPI_Win_free(&wins[0]), MPI_Info_free(&no_locks);
}

int main(void) {
    start();
    int before = threads();
    EACH_WAY(way) {
        open_window(way, 50006);
        general_active_target(0), general_active_target(MPI_MODE_NOCHECK);
        void (*cases[])(void) = {locks_exclude, waiting_is_not_holding, target_computes,
                                 polling_makes_progress};
        FOR(i, LENGTH(cases)) MPI_Barrier(WORLD), cases[i]();
        close_window();
    }
    one_thread_while_needed(before);
    return MPI_Finalize();
}
