/* POSIX's and C11's threads take the time that they would on 8 cores, and their waits are virtual. */
#include "work.h"
#include <errno.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/wait.h>
#include <threads.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t semaphore;
static int jobs, ends[2];
static atomic_int flag;

static void on_threads(int count, void *(*function)(void *)) {
    pthread_t threads[count];
    FOR(i, count) pthread_create(&threads[i], NULL, function, (void *)(long)i);
    FOR(i, count) pthread_join(threads[i], NULL);
}

static void *one_unit(void *unused) { return work(1), unused; }

static void *locked(void *unused) {
    work(1);
    pthread_mutex_lock(&lock), work(0.5), pthread_mutex_unlock(&lock);
    return unused;
}

static void *take_jobs(void *unused) {
    for (;;) {
        pthread_mutex_lock(&lock);
        int job = jobs++;
        pthread_mutex_unlock(&lock);
        if (job > 7 * 30) return unused;
        work(job ? 0.1 : 3);
    }
}

static void *phases(void *number) {
    FOR(phase, 3) work((long)number == phase ? 2 : 0.25), pthread_barrier_wait(&barrier);
    return NULL;
}

static void *relay(void *number) {
    pthread_mutex_lock(&lock);
    while (jobs < (long)number) pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
    work(1);
    pthread_mutex_lock(&lock), jobs++, pthread_cond_broadcast(&changed), pthread_mutex_unlock(&lock);
    return NULL;
}

static int lengths[20];

static void *own_length(void *number) { return work(lengths[(long)number]), NULL; }

/* Those that still work share the cores evenly. */
static void random_lengths(unsigned seed) {
    int count = 1 + rand_r(&seed) % LENGTH(lengths);
    double expected = 0;
    FOR(i, count) lengths[i] = 1 + rand_r(&seed) % 9;
    FOR(done, 9) {
        int working = 0;
        FOR(i, count) working += lengths[i] > done;
        expected += working > 8 ? working / 8.0 : working > 0;
    }
    TAKES(expected, on_threads(count, own_length));
}

static struct timespec *in(int seconds) {
    static _Thread_local struct timespec end;
    timespec_get(&end, TIME_UTC);
    end.tv_sec += seconds;
    return &end;
}

/* The first wait times out before the post, and the second does not. */
static void *timed(void *number) {
    if (number) return sleep(500), sem_post(&semaphore), NULL;
    CHECK(sem_timedwait(&semaphore, in(300)) == -1 && errno == ETIMEDOUT);
    EQUAL(sem_timedwait(&semaphore, in(300)), 0);
    return NULL;
}

/* The waiter's deadline passes while the other thread holds the lock. */
static void *overdue(void *number) {
    sleep(number ? 1 : 0);
    pthread_mutex_lock(&lock);
    if (number) sleep(400);
    else EQUAL(pthread_cond_timedwait(&changed, &lock, in(100)), ETIMEDOUT);
    pthread_mutex_unlock(&lock);
    return NULL;
}

/* The waiter really holds its lock now and then, which must not make the signal late. */
static void *signalled(void *number) {
    if (number) {
        FOR(i, 200) usleep(5000), pthread_mutex_lock(&lock), pthread_mutex_unlock(&lock);
        pthread_mutex_lock(&lock), jobs = 1, pthread_cond_signal(&changed), pthread_mutex_unlock(&lock);
        return NULL;
    }
    pthread_mutex_lock(&lock);
    while (!jobs) EQUAL(pthread_cond_timedwait(&changed, &lock, in(100)), 0);
    pthread_mutex_unlock(&lock);
    return NULL;
}

/* A lock is no cancellation point, even if the thread has to wait for its turn there. */
static void *cancelled(void *number) {
    if (!number) {
        for (double began = cpu_time(); cpu_time() - began < 5e-3;) {}
        return NULL;
    }
    tutti_declare_flops(1e9);
    pthread_cancel(pthread_self());
    pthread_mutex_lock(&lock), jobs = 1, pthread_mutex_unlock(&lock);
    return NULL;
}

/* Neither way to wait is announced. */
static void *piped(void *number) {
    if (number) return work(2), (void *)write(ends[1], "", 1);
    EQUAL(read(ends[0], &(char){0}, 1), 1);
    return NULL;
}

static void *spinning(void *number) {
    if (number) return usleep(1000), atomic_store(&flag, 1), NULL;
    while (!flag) {}
    return NULL;
}

static void *tick(void *kind) {
    pthread_setcanceltype((long)kind, NULL);
    for (;;) sleep(7), flag++;
    return NULL;
}

static void count_ticks(long kind) {
    pthread_t ticker;
    flag = 0;
    pthread_create(&ticker, NULL, tick, (void *)kind);
    sleep(100);
    pthread_cancel(ticker), pthread_join(ticker, NULL);
    EQUAL(flag, 14);
}

static mtx_t c11_lock;
static cnd_t c11_changed;

static int signal_later(void *unused) {
    thrd_sleep(&(struct timespec){900}, NULL);
    mtx_lock(&c11_lock), cnd_signal(&c11_changed), mtx_unlock(&c11_lock);
    return -7;
}

static void c11(void) {
    thrd_t thread;
    mtx_init(&c11_lock, mtx_timed), cnd_init(&c11_changed), mtx_lock(&c11_lock);
    thrd_create(&thread, signal_later, NULL);
    EQUAL(cnd_timedwait(&c11_changed, &c11_lock, in(600)), thrd_timedout);
    EQUAL(cnd_timedwait(&c11_changed, &c11_lock, in(600)), thrd_success);
    mtx_unlock(&c11_lock);
    int result;
    thrd_join(thread, &result);
    EQUAL(result, -7);
}

/* Another process lives in real time, so it gets real time. */
static void await_child(void) {
    sem_t *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sem_init(shared, true, 0);
    if (fork() == 0) usleep(20000), sem_post(shared), usleep(20000), _exit(write(ends[1], "", 1));
    EQUAL(sem_timedwait(shared, in(600)), 0);
    EQUAL(poll(&(struct pollfd){ends[0], POLLIN}, 1, 600000), 1);
    wait(NULL);
}

int main(int argc, char **argv) {
    is_real = argc > 1;
    start();
    pthread_barrier_init(&barrier, NULL, 8), sem_init(&semaphore, false, 0);
    EQUAL(pipe(ends), 0);
    TAKES(1, on_threads(8, one_unit));
    TAKES(3, on_threads(24, one_unit));
    FOR(seed, is_real ? 0 : 20) random_lengths(seed);
    TAKES(5, on_threads(8, locked));
    TAKES(3, jobs = 0, on_threads(8, take_jobs));
    TAKES(6, on_threads(8, phases));
    TAKES(4, jobs = 0, on_threads(4, relay));
    TAKES(2, on_threads(2, piped));
    on_threads(2, spinning);
    TAKES(500 * 200, on_threads(2, timed));
    TAKES(401 * 200, on_threads(2, overdue));
    TAKES(200, jobs = 0, on_threads(2, signalled));
    jobs = 0, on_threads(2, cancelled);
    EQUAL(jobs, 1);
    TAKES(100 * 200, count_ticks(PTHREAD_CANCEL_DEFERRED));
    TAKES(100 * 200, count_ticks(PTHREAD_CANCEL_ASYNCHRONOUS));
    TAKES(900 * 200, c11());
    TAKES(600 * 200, poll(NULL, 0, 600000));
    TAKES(600 * 200, select(0, NULL, NULL, NULL, &(struct timeval){600}));
    TAKES(2, EQUAL(poll(&(struct pollfd){ends[0], POLLIN}, 1, 10), 0));
    await_child();
    return MPI_Finalize();
}
