/* Times the cases of a program that defines BUFFER_BYTES, includes this, and passes its table to `run`.
 * Usage: mpiexec -n N PROGRAM [CASE [ARGUMENT...]]...      (`PROGRAM --list` prints "CASE N" lines)
 * For each argument, or else for the case's own, it prints the median microseconds per operation, then the
 * microseconds that a cache line took between the two ranks before and after (0 0 unless there are two).
 * Every case checks the data it moved and aborts on a wrong value. */
#include <ctype.h>
#include <fcntl.h>
#include <mpi.h>
#include <sched.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define KIB 1024L
#define MIB (KIB * KIB)
#define LENGTH(array) (sizeof(array) / sizeof *(array))
enum { MOST_BATCHES = 9 };

struct Case {
    const char *name;
    int ranks;
    void (*step)(long argument);
    long argument, operations_per_step;
    void (*prepare)(long argument);
    int threaded;
    /* The seconds that some steps take. By default they run back to back. */
    double (*time)(const struct Case *c, long argument, long steps);
};

/* A figure is the median of some batches, each of at least so many steps and seconds. A case may prepare its
 * own. */
static struct Effort {
    int batches;
    long steps;
    double seconds;
} effort;

static int rank, size;
static double *out, *in;
static double stamp; /* changes every step, so that stale data is caught */
/* If a case prepares these, they are committed and freed for it. */
static MPI_Datatype layout;
static MPI_Win window;
static int is_locked;            /* the window, by MPI_Win_lock_all */
static atomic_long *shared_page; /* for what must bypass MPI */

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec * 1e-9;
}

static void expect(int holds) {
    if (holds) return;
    fprintf(stderr, "rank %d received a wrong value\n", rank);
    MPI_Abort(WORLD, 2);
}

static double slowest(double seconds) {
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    return seconds;
}

static double back_to_back(const struct Case *c, long argument, long steps) {
    double start = now();
    for (long i = 0; i < steps; i++) c->step(argument);
    return slowest(now() - start);
}

static double time_steps(const struct Case *c, long argument, long steps) {
    MPI_Barrier(WORLD);
    return (c->time ? c->time : back_to_back)(c, argument, steps);
}

static void share_page(void) {
    char name[32];
    int owner = getpid();
    MPI_Bcast(&owner, 1, MPI_INT, 0, WORLD);
    snprintf(name, sizeof name, "/gauge-%d", owner);
    int file = shm_open(name, O_CREAT | O_RDWR, 0600);
    if (file < 0 || ftruncate(file, 4096)) perror(name), MPI_Abort(WORLD, 2);
    shared_page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    MPI_Barrier(WORLD);
    if (rank == 0) shm_unlink(name);
}

/* A barrier that is the same for every MPI. */
static inline void line_up(void) {
    static long goal;
    atomic_long *arrivals = shared_page + 64;
    goal += size;
    ++*arrivals;
    for (long spins = 1; *arrivals < goal; spins++)
        if (spins % 1000 == 0) sched_yield();
}

/* A virtual machine's cores move between near and far caches, which changes every figure
 * severalfold. This bounces one word between the two ranks, without MPI, to tell which it is. */
static double cache_line_micros(void) {
    if (size != 2) return 0;
    static long trip;
    atomic_long *mine = shared_page + 32 * rank, *theirs = shared_page + 32 * !rank;
    double fastest = 1e9;
    for (int batch = 0; batch < 20; batch++) {
        double start = now();
        for (int i = 0; i < 100; i++) {
            ++trip;
            if (rank == 0) atomic_store_explicit(mine, trip, memory_order_release);
            for (long spins = 1; atomic_load_explicit(theirs, memory_order_acquire) != trip; spins++)
                if (spins % 100000 == 0) usleep(1);
            if (rank == 1) atomic_store_explicit(mine, trip, memory_order_release);
        }
        double micros = (now() - start) * 1e6 / 200;
        if (micros < fastest) fastest = micros;
    }
    return fastest;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void measure(const struct Case *c, long argument) {
    double seconds[MOST_BATCHES];
    effort = (struct Effort){MOST_BATCHES, 1, 0.005};
    layout = MPI_DATATYPE_NULL;
    window = MPI_WIN_NULL, is_locked = 0;
    if (c->prepare) c->prepare(argument);
    if (layout != MPI_DATATYPE_NULL) MPI_Type_commit(&layout);
    long steps = effort.steps;
    time_steps(c, argument, steps > 2 ? steps : 2);
    while (time_steps(c, argument, steps) < effort.seconds) steps *= 2;
    double line_before = cache_line_micros();
    for (int i = 0; i < effort.batches; i++) seconds[i] = time_steps(c, argument, steps);
    double line_after = cache_line_micros();
    qsort(seconds, effort.batches, sizeof *seconds, ascending);
    double micros = seconds[effort.batches / 2] * 1e6 / steps / c->operations_per_step;
    if (rank == 0) printf("%.4f %.4f %.4f\n", micros, line_before, line_after), fflush(stdout);
    if (layout != MPI_DATATYPE_NULL) MPI_Type_free(&layout);
    if (window == MPI_WIN_NULL) return;
    if (is_locked) MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
}

static const struct Case *named(const struct Case *cases, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (!strcmp(name, cases[i].name)) return &cases[i];
    fprintf(stderr, "there is no case %s\n", name);
    exit(2);
}

/* The case `startup` is in every program, and is timed from outside. The first case sets the thread level. */
static int run(const struct Case *cases, size_t count, int argc, char **argv) {
    if (argc == 1 || !strcmp(argv[1], "--list")) {
        for (size_t i = 0; i < count; i++) printf("%s %d\n", cases[i].name, cases[i].ranks);
        return 0;
    }
    const struct Case *c = strcmp(argv[1], "startup") ? named(cases, count, argv[1]) : NULL;
    int wanted = c && c->threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, provided;
    MPI_Init_thread(&argc, &argv, wanted, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    expect(provided >= wanted);
    if (!c) return MPI_Barrier(WORLD), MPI_Finalize();
    share_page();
    out = memset(aligned_alloc(4096, BUFFER_BYTES), 1, BUFFER_BYTES);
    in = memset(aligned_alloc(4096, BUFFER_BYTES), 1, BUFFER_BYTES);
    for (int i = 1; i < argc; i++) {
        if (isdigit(*argv[i])) {
            measure(c, atol(argv[i]));
            continue;
        }
        c = named(cases, count, argv[i]);
        if (i + 1 == argc || !isdigit(*argv[i + 1])) measure(c, c->argument);
    }
    return MPI_Finalize();
}
