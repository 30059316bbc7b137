/* Accesses to ordinary memory that the kernel copies: with no help from the target, and among those that go as messages.
 * Needs shared memory.
 * Ranks: 2 3
 * Environment: TUTTI_SINGLE_COPY_FROM=0
 */
#include "window.h"

#include <signal.h>
#include <sys/uio.h>

enum { COUNT = 40000, ROWS = 8, ROW = 2000 };

static bool is_stopped(int pid) {
    char path[40], state = 0;
    sprintf(path, "/proc/%d/stat", pid);
    FILE *status = fopen(path, "r");
    CHECK(fscanf(status, "%*d (%*[^)]) %c", &state) == 1 && !fclose(status));
    return state == 'T';
}

static void access_in_every_way(void) {
    int *data = sequence(COUNT, 1), *back = sequence(COUNT, 0), old = 0;
    MPI_Datatype rows = committed(GET(MPI_Datatype, MPI_Type_vector, ROWS, ROW, 2 * ROW, MPI_INT));
    MPI_Datatype evens = committed(GET(MPI_Datatype, MPI_Type_vector, COUNT / 2, 1, 2, MPI_INT));
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    MPI_Put(data, COUNT, MPI_INT, 0, at(0, 0), COUNT, MPI_INT, win);
    MPI_Win_flush(0, win);
    MPI_Get(back, ROWS * ROW, MPI_INT, 0, at(0, 1), 1, rows, win);
    MPI_Win_unlock(0, win);
    FOR(i, ROWS) IS_SEQUENCE(back + i * ROW, ROW, 2 + 2 * i * ROW);

    MPI_Win_lock_all(0, win);
    MPI_Put(data, 1, evens, 0, at(0, 0), COUNT / 2, MPI_INT, win);
    MPI_Win_flush(0, win);
    MPI_Get(back, 1, evens, 0, at(0, 0), COUNT / 2, MPI_INT, win);
    MPI_Win_flush(0, win);
    FOR(i, COUNT / 2) EQUAL(back[2 * i], 1 + 2 * i);
    MPI_Accumulate(data, ROW, MPI_INT, 0, at(0, 0), ROW, MPI_INT, MPI_SUM, win);
    FOR(i, 2) MPI_Compare_and_swap(&data[6 + i], &data[1], &old, MPI_INT, 0, at(0, 0), win), MPI_Win_flush(0, win);
    EQUAL(old, 7);
    EQUAL(fetch_int(0, 1), 5);
    MPI_Win_unlock_all(win);
    MPI_Type_free(&rows), MPI_Type_free(&evens);
    free(data), free(back);
}

/* Not even a thread of rank 0 runs while rank 1 accesses it. */
static void target_is_stopped(int pid) {
    MPI_Barrier(WORLD);
    if (rank == 0) raise(SIGSTOP);
    if (rank == 1) {
        while (!is_stopped(pid)) usleep(100);
        access_in_every_way();
        CHECK(kill(pid, SIGCONT) == 0);
    }
    MPI_Barrier(WORLD);
    if (rank == 0) HOLDS(local, 7, 5, 8);
    MPI_Barrier(WORLD);
}

/* The long accumulate goes as a message, which neither the short one nor the next holder of the lock may overtake. */
static void accumulates_keep_their_order(void) {
    int *data = sequence(COUNT, 0), seen;
    FOR(round, 50) {
        FOR(i, COUNT) data[i] = 100 * round + rank;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        int last = fetch_int(0, COUNT - 1);
        if (round) EQUAL(fetch_int(0, 0), last);
        MPI_Accumulate(data, COUNT, MPI_INT, 0, at(0, 0), COUNT, MPI_INT, MPI_REPLACE, win);
        if (round % 2) MPI_Fetch_and_op(NULL, &seen, MPI_INT, 0, at(0, COUNT - 1), MPI_NO_OP, win);
        MPI_Win_unlock(0, win);
        if (round % 2) EQUAL(seen, data[0]);
    }
    free(data);
}

/* Short puts go as messages and the long get does not, so each epoch must end at the target before the next begins. */
static void epochs_keep_their_order(void) {
    int *back = sequence(COUNT, 0), far = (rank + 2) % size;
    MPI_Group all = GET(MPI_Group, MPI_Win_get_group, win);
    FOR(round, 100) {
        if (round % 2) MPI_Win_fence(0, win);
        else MPI_Win_post(all, 0, win), MPI_Win_start(all, 0, win);
        FOR(i, 50) put_int(round + i, next_rank(), i);
        if (round % 2) MPI_Win_fence(0, win);
        else MPI_Win_complete(win), MPI_Win_wait(win), MPI_Win_post(all, 0, win), MPI_Win_start(all, 0, win);
        MPI_Get(back, COUNT, MPI_INT, far, at(far, 0), COUNT, MPI_INT, win);
        if (round % 2) MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
        else MPI_Win_complete(win), MPI_Win_wait(win);
        IS_SEQUENCE(back, 50, round);
    }
    MPI_Group_free(&all), free(back);
}

int main(void) {
    static int pid;
    struct iovec theirs = {&pid, sizeof pid};
    int found;
    start();
    pid = getpid();
    MPI_Bcast(&pid, 1, MPI_INT, 0, WORLD), MPI_Bcast(&theirs, sizeof theirs, MPI_BYTE, 0, WORLD);
    bool can_copy = sum_over(WORLD, process_vm_readv(pid, &(struct iovec){&found, sizeof found}, 1, &theirs, 1, 0) < 0) == 0;
    if (!can_copy) puts("skipped in part: the kernel copies nothing between processes here");
    EACH_WAY(way) {
        if (way != CREATED && way != DYNAMIC) continue;
        open_window(way, COUNT);
        if (can_copy) target_is_stopped(pid);
        accumulates_keep_their_order();
        MPI_Barrier(WORLD);
        epochs_keep_their_order();
        close_window();
    }
    return MPI_Finalize();
}
