/* Rank 3 dies with a window's lock, and rank 2 in the middle of an accumulate. The others go on with that
 * window. Ranks: custom */
#include "check.h"

#include <mpi-ext.h>
#include <sys/mman.h>

enum { COUNT = 4096, TURNS = 50 };

static void die(int signal) { raise(SIGKILL); }

static void await_deaths(int deaths) {
    while (GET(int, MPIX_Comm_ack_failed, WORLD, size) < deaths) usleep(100);
}

int main(void) {
    int *base, value;
    MPI_Win win;
    start();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm pair = GET(MPI_Comm, MPI_Comm_split, WORLD, rank < 2, 0);
    MPI_Win_allocate(2 * COUNT * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &base, &win);
    base[0] = base[1] = 0;
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    if (rank == 3) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    MPIX_Comm_agree(WORLD, &(int){1});
    if (rank == 3) usleep(20000), raise(SIGKILL);

    if (rank == 2) {
        /* The operand's second half cannot be read. */
        int *operand = mmap(NULL, 1 << 17, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        mprotect((char *)operand + (1 << 16), 1 << 16, PROT_NONE);
        signal(SIGSEGV, die);
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
        MPI_Accumulate(operand + (1 << 14) - COUNT / 4, COUNT / 2, MPI_INT, 0, 2, COUNT / 2, MPI_INT, MPI_SUM,
                       win);
        die(0);
    }
    FOR(turn, TURNS) {
        if (turn == TURNS / 2) await_deaths(2);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        MPI_Get(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, win);
        MPI_Win_flush(0, win);
        value++;
        MPI_Put(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, win);
        MPI_Accumulate(INTS(1), 1, MPI_INT, 0, 1, 1, MPI_INT, MPI_SUM, win);
        MPI_Win_unlock(0, win);
    }
    EQUAL(MPI_Barrier(pair), MPI_SUCCESS);
    if (rank == 0) {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
        HOLDS(base, 2 * TURNS, 2 * TURNS);
        MPI_Win_unlock(0, win);
    }

    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    EQUAL(GET(int, MPI_Error_class, MPI_Win_lock(MPI_LOCK_SHARED, 3, 0, win)), MPIX_ERR_PROC_FAILED);
    EQUAL(GET(int, MPI_Error_class, MPI_Win_fence(0, win)), MPIX_ERR_PROC_FAILED);
    EQUAL(MPI_Barrier(pair), MPI_SUCCESS);
    EQUAL(GET(int, MPI_Error_class, MPI_Win_free(&win)), MPIX_ERR_PROC_FAILED);
    CHECK(win == MPI_WIN_NULL);
    MPI_Comm_free(&pair);
    MPI_Finalize();
    puts("done");
}
