/* Clocks and sleeps are virtual, and work that is declared takes its time. It runs on two hosts of flat.xml, whose
 * speed is 2 Gf, without CPU time.
 * Ranks: custom */
#include "check.h"
#include <errno.h>
#include <semaphore.h>
#include <sys/time.h>
#include <tutti_sim.h>

static double time_of_day(void) {
    struct timeval time;
    gettimeofday(&time, NULL);
    return time.tv_sec + time.tv_usec * 1e-6;
}

static bool is_near(double a, double b) { return a - b < 1e-5 && b - a < 1e-5; }

#define TAKES(seconds, statement)                                                                   \
    do {                                                                                            \
        double wtime = MPI_Wtime(), monotonic = host_time(), day = time_of_day();                   \
        statement;                                                                                  \
        if (!is_near(MPI_Wtime() - wtime, seconds)) FAIL("%s took %g", #statement, MPI_Wtime() - wtime); \
        CHECK(is_near(host_time() - monotonic, seconds));                                           \
        CHECK(is_near(time_of_day() - day, seconds));                                               \
    } while (0)

static void *idle(void *unused) {
    for (;;) sleep(1);
    return unused;
}

static void sleep_until(double monotonic) {
    struct timespec end = {monotonic, (monotonic - (long)monotonic) * 1e9};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL);
}

static struct timespec *soon(clockid_t clock) {
    static struct timespec end;
    clock_gettime(clock, &end);
    long nanoseconds = end.tv_nsec + 20000000;
    end.tv_sec += nanoseconds / 1000000000, end.tv_nsec = nanoseconds % 1000000000;
    return &end;
}

static pthread_rwlock_t written = PTHREAD_RWLOCK_INITIALIZER;
static sem_t is_written;

static void *write_for_ever(void *unused) {
    pthread_rwlock_wrlock(&written);
    sem_post(&is_written);
    pause();
    return NULL;
}

/* The virtual clock is an hour ahead of the real one by now. */
static void timed_waits(void) {
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    sem_t semaphore;
    sem_init(&semaphore, 0, 0);
    FOR(i, 2) {
        clockid_t clock = i ? CLOCK_MONOTONIC : CLOCK_REALTIME;
        pthread_condattr_t attributes;
        pthread_cond_t condition;
        pthread_condattr_init(&attributes);
        pthread_condattr_setclock(&attributes, clock);
        pthread_cond_init(&condition, &attributes);
        TAKES(0.02, EQUAL(pthread_cond_timedwait(&condition, &lock, soon(clock)), ETIMEDOUT));
        TAKES(0.02, EQUAL(pthread_cond_clockwait(&condition, &lock, clock, soon(clock)), ETIMEDOUT));
        TAKES(0.02, CHECK(sem_clockwait(&semaphore, clock, soon(clock)) == -1 && errno == ETIMEDOUT));
    }
    TAKES(0.02, CHECK(sem_timedwait(&semaphore, soon(CLOCK_REALTIME)) == -1 && errno == ETIMEDOUT));
    sem_post(&semaphore);
    TAKES(0, EQUAL(sem_timedwait(&semaphore, soon(CLOCK_REALTIME)), 0));

    pthread_t writer;
    sem_init(&is_written, 0, 0);
    pthread_create(&writer, NULL, write_for_ever, NULL);
    sem_wait(&is_written);
    TAKES(0.02, EQUAL(pthread_mutex_timedlock(&lock, soon(CLOCK_REALTIME)), ETIMEDOUT));
    TAKES(0.02, EQUAL(pthread_mutex_clocklock(&lock, CLOCK_MONOTONIC, soon(CLOCK_MONOTONIC)), ETIMEDOUT));
    TAKES(0.02, EQUAL(pthread_rwlock_timedrdlock(&written, soon(CLOCK_REALTIME)), ETIMEDOUT));
    TAKES(0.02, EQUAL(pthread_rwlock_clockrdlock(&written, CLOCK_MONOTONIC, soon(CLOCK_MONOTONIC)), ETIMEDOUT));
    TAKES(0.02, EQUAL(pthread_rwlock_timedwrlock(&written, soon(CLOCK_REALTIME)), ETIMEDOUT));
    TAKES(0.02, EQUAL(pthread_rwlock_clockwrlock(&written, CLOCK_MONOTONIC, soon(CLOCK_MONOTONIC)), ETIMEDOUT));
    TAKES(0.02, EQUAL(pthread_timedjoin_np(writer, NULL, soon(CLOCK_REALTIME)), ETIMEDOUT));
    TAKES(0.02, EQUAL(pthread_clockjoin_np(writer, NULL, CLOCK_MONOTONIC, soon(CLOCK_MONOTONIC)), ETIMEDOUT));
    pthread_cancel(writer), pthread_join(writer, NULL);
}

/* A transfer goes on while its receiver is busy, and so does a window's target. */
static void overlap(void) {
    enum { BYTES = 100 << 20 }; /* about 90 ms */
    char *buffer = tutti_shared_malloc(BYTES);
    MPI_Request request;
    MPI_Barrier(WORLD);
    if (rank == 0) {
        usleep(1000);
        MPI_Send(buffer, BYTES, MPI_BYTE, 1, 0, WORLD);
    } else {
        MPI_Irecv(buffer, BYTES, MPI_BYTE, 0, 0, WORLD, &request);
        TAKES(0.5, TUTTI_FLOPS(1e9) abort(); await(&request));
    }
    tutti_shared_free(buffer);

    int *cell, one = 1;
    MPI_Win win = GET(MPI_Win, MPI_Win_allocate, sizeof *cell, 1, MPI_INFO_NULL, WORLD, &cell);
    double began = MPI_Wtime();
    if (rank == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
        MPI_Put(&one, 1, MPI_INT, 1, 0, 1, MPI_INT, win);
        MPI_Win_unlock(1, win);
        CHECK(MPI_Wtime() - began > 48e-6 && MPI_Wtime() - began < 1e-3);
    } else {
        TUTTI_FLOPS(1e12) abort();
    }
    MPI_Win_free(&win);
}

static void *call_mpi(void *is_done) {
    FOR(i, 10) MPI_Barrier(WORLD);
    atomic_store((atomic_bool *)is_done, true);
    return NULL;
}

/* A sleep is no MPI call, so another thread may make one meanwhile. */
static void sleep_beside_calls(void) {
    atomic_bool is_done = false;
    pthread_t caller;
    pthread_create(&caller, NULL, call_mpi, &is_done);
    while (!is_done) usleep(100);
    pthread_join(caller, NULL);
}

int main(void) {
    double before = host_time();
    start();
    EQUAL(MPI_Wtime() * 1e9, 0);
    CHECK(host_time() >= before);
    EQUAL(world_attribute(MPI_WTIME_IS_GLOBAL), 1);
    char host[MPI_MAX_PROCESSOR_NAME];
    GET(int, MPI_Get_processor_name, host);
    EQUAL_TEXT(host, rank ? "n1" : "n0");

    pthread_create(&(pthread_t){0}, NULL, idle, NULL);
    TAKES(3600, sleep(3600));
    TAKES(0.25, usleep(250000));
    TAKES(100.5, nanosleep(&(struct timespec){100, 500000000}, NULL));
    TAKES(200, sleep_until(host_time() + 200));
    EQUAL(nanosleep(&(struct timespec){-1, 0}, NULL), -1);
    timed_waits();
    TAKES(rank * 7, sleep(rank * 7));
    overlap();
    sleep_beside_calls();
    return MPI_Finalize();
}
