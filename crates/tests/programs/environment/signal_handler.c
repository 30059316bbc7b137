/* A signal handler may ask who it is and abort, whichever call it has interrupted, and however many threads call MPI.
 * Ranks: 2 */
#include "check.h"

#include <sys/mman.h>
#include <sys/time.h>

enum { COMMS = 100, SIGNALS = 1000 };

static MPI_Comm reversed[COMMS];
static volatile sig_atomic_t signals;

static void ask(int number) {
    MPI_Comm comm = reversed[signals++ % COMMS];
    EQUAL(GET(int, MPI_Initialized), 1);
    EQUAL(GET(int, MPI_Finalized), 0);
    EQUAL(rank_in(WORLD), rank);
    EQUAL(rank_in(comm), size - 1 - rank);
    EQUAL(size_of(comm), size);
    CHECK(MPI_Wtime() >= 0);
    if (number == SIGSEGV) MPI_Abort(WORLD, 0);
}

static void *be_interrupted(void *own) {
    for (int until = signals + SIGNALS; signals < until;) {
        MPI_Comm copy = GET(MPI_Comm, MPI_Comm_dup, *(MPI_Comm *)own);
        send_int(1, 0, 0, copy), receive_int(0, 0, copy);
        MPI_Comm_free(&copy);
    }
    return NULL;
}

int main(void) {
    start_with(MPI_THREAD_MULTIPLE);
    FOR(i, COMMS) MPI_Comm_split(WORLD, 0, -rank, &reversed[i]);
    MPI_Comm own[] = {SELF, GET(MPI_Comm, MPI_Comm_dup, SELF)};
    signal(SIGALRM, ask), signal(SIGSEGV, ask);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    be_interrupted(&own[0]);

    pthread_t thread;
    pthread_create(&thread, NULL, be_interrupted, &own[1]);
    be_interrupted(&own[0]);
    pthread_join(thread, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);

    MPI_Barrier(WORLD);
    void *unreadable = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (rank == 0) MPI_Send(unreadable, 100, MPI_INT, 1, 0, WORLD);
    else pause();
    return 1;
}
