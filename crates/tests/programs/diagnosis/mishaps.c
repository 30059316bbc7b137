/* The last rank goes wrong in the way that the argument names. The tests find each line by its comment.
 * Ranks: custom */
#include "check.h"
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline)) static

static volatile int is_over;
static int *volatile nowhere;
static void (*volatile no_function)(void);

APART void *store(void *unused) {
    nowhere[3] = 1; /* store */
    return unused;
}

APART int recurse(int depth) {
    volatile char room[200] = {(char)depth};
    return is_over ? 0 : recurse(depth + 1) + room[0]; /* recurse */
}

/* The unwinder then reads code at an address that has none. */
APART void smash(void) {
    ((void *volatile *)__builtin_frame_address(0))[1] = (void *)0x4141;
    if (!is_over) abort(); /* smash */
}

static void survive(int signal) { _exit(signal == SIGSEGV ? 42 : 1); }

APART void compute(void) {
    while (!is_over) continue; /* compute */
}

static void finish(int signal) { is_over = signal; }

static void go_wrong(const char *way) {
    pthread_t thread;
    void *closed = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!strcmp(way, "null") || !strcmp(way, "handled")) store(NULL); /* null */
    if (!strcmp(way, "thread")) pthread_create(&thread, NULL, store, NULL), pthread_join(thread, NULL);
    if (!strcmp(way, "overflow")) recurse(0);
    if (!strcmp(way, "wild")) no_function(); /* wild */
    if (!strcmp(way, "smashed")) smash();
    if (!strcmp(way, "buffer")) MPI_Send(closed, 1, MPI_INT, 0, 0, WORLD);                 /* buffer */
    if (!strcmp(way, "rank")) MPI_Send(NULL, 0, MPI_INT, 99, 0, WORLD);                    /* rank */
    if (!strcmp(way, "abort")) MPI_Abort(WORLD, 3);                                        /* abort */
    if (!strcmp(way, "barrier")) MPI_Barrier(WORLD);                                       /* barrier */
    if (!strcmp(way, "waits")) MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE); /* waits */
}

/* Rank 0 tests without a pause and rank 1 probes between naps, until SIGUSR1. */
static void only_poll(void) {
    int flag;
    MPI_Request request;
    MPI_Irecv(NULL, 0, MPI_INT, 1, 7, WORLD, &request);
    while (rank == 0 && !is_over) MPI_Test(&request, &flag, MPI_STATUS_IGNORE);                    /* test */
    while (rank == 1 && !is_over) MPI_Iprobe(0, 8, WORLD, &flag, MPI_STATUS_IGNORE), usleep(1000); /* probe */
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void *work(void *unused) {
    for (time_t began = time(NULL); time(NULL) < began + 13;) continue;
    return is_over = 1, unused;
}

/* Each rank polls while another thread of rank 0 computes for longer than a warning takes. */
static void poll_beside_worker(void) {
    int flag = 0;
    pthread_t worker;
    if (rank == 0) pthread_create(&worker, NULL, work, NULL);
    while (!is_over && !flag) MPI_Iprobe(0, 0, WORLD, &flag, MPI_STATUS_IGNORE), usleep(1000);
    if (rank == 0) pthread_join(worker, NULL), MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
    if (rank == 1) MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

/* Rank 0 computes until SIGUSR1. Nothing else may cut short the sleep of rank 1. */
static void keep_running(const char *way) {
    struct epoll_event event;
    if (rank == 0) compute();
    if (rank == 1 && !strcmp(way, "runs")) sleep(100);                                  /* sleep */
    if (rank == 1 && !strcmp(way, "epoll")) epoll_wait(epoll_create(1), &event, 1, -1); /* epoll */
    CHECK(is_over);
}

int main(int argc, char **argv) {
    const char *way = argv[argc - 1];
    double sum = 1;
    signal(SIGUSR1, finish);
    if (!strcmp(way, "handled")) signal(SIGSEGV, survive);
    if (!strcmp(way, "early")) MPI_Barrier(WORLD); /* early */
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    MPI_Barrier(WORLD);
    if (rank == 0) puts("started");
    if (!strcmp(way, "polls")) only_poll();
    if (!strcmp(way, "worker")) poll_beside_worker();
    if (!strcmp(way, "runs") || !strcmp(way, "epoll")) keep_running(way);
    if (rank == size - 1) go_wrong(way);                              /* main */
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, WORLD); /* allreduce */
    return MPI_Finalize();
}
