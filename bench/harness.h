/* Times the cases of a program that defines BUFFER_BYTES, includes this, and passes its table to `run`.
 * Usage: mpiexec -n N PROGRAM CASE [ARGUMENT...]      (`PROGRAM --list` prints "CASE N" lines)
 * For each argument, or else for the case's own, it prints the median microseconds per operation, then the
 * microseconds that a cache line took between the two ranks before and after (0 0 unless there are two).
 * Every case checks the data it moved and aborts on a wrong value. */
#include <fcntl.h>
#include <mpi.h>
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
enum { BATCHES = 9 };

struct Case {
    const char *name;
    int ranks;
    void (*step)(long argument);
    long argument, operations_per_step;
    void (*prepare)(long argument);
    int threaded;
};

static int rank, size;
static double *out, *in;
static double stamp; /* changes every step, so that stale data is caught */
/* If a case prepares these, they are committed and freed for it. */
static MPI_Datatype layout;
static MPI_Win window;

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

/* Seconds that the slowest rank took. */
static double time_steps(const struct Case *c, long argument, long steps) {
    MPI_Barrier(WORLD);
    double seconds = -now();
    for (long i = 0; i < steps; i++) c->step(argument);
    seconds += now();
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    return seconds;
}

/* A virtual machine's cores move between near and far caches, which changes every figure
 * severalfold. This bounces one word between the two ranks, without MPI, to tell which it is. */
static double cache_line_micros(void) {
    if (size != 2) return 0;
    char name[32];
    int owner = getpid();
    MPI_Bcast(&owner, 1, MPI_INT, 0, WORLD);
    snprintf(name, sizeof name, "/gauge-%d", owner);
    int file = shm_open(name, O_CREAT | O_RDWR, 0600);
    if (file < 0 || ftruncate(file, 4096)) perror(name), MPI_Abort(WORLD, 2);
    atomic_long *flags = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    atomic_long *mine = flags + 32 * rank, *theirs = flags + 32 * !rank;
    MPI_Barrier(WORLD);
    if (rank == 0) shm_unlink(name);
    double fastest = 1e9;
    for (long trip = 0, batch = 0; batch < 20; batch++) {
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
    munmap(flags, 4096);
    close(file);
    return fastest;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void measure(const struct Case *c, long argument) {
    double seconds[BATCHES];
    long steps = 1;
    layout = MPI_DATATYPE_NULL;
    window = MPI_WIN_NULL;
    if (c->prepare) c->prepare(argument);
    if (layout != MPI_DATATYPE_NULL) MPI_Type_commit(&layout);
    time_steps(c, argument, 2);
    while (time_steps(c, argument, steps) < 0.005) steps *= 2;
    double line_before = cache_line_micros();
    for (int i = 0; i < BATCHES; i++) seconds[i] = time_steps(c, argument, steps);
    double line_after = cache_line_micros();
    qsort(seconds, BATCHES, sizeof *seconds, ascending);
    double micros = seconds[BATCHES / 2] * 1e6 / steps / c->operations_per_step;
    if (rank == 0) printf("%.4f %.4f %.4f\n", micros, line_before, line_after);
    if (layout != MPI_DATATYPE_NULL) MPI_Type_free(&layout);
    if (window != MPI_WIN_NULL) {
        MPI_Win_unlock_all(window);
        MPI_Win_free(&window);
    }
}

/* The case `startup` is in every program, and is timed from outside. */
static int run(const struct Case *cases, size_t count, int argc, char **argv) {
    const char *name = argc > 1 ? argv[1] : "--list";
    const struct Case *chosen = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!strcmp(name, "--list")) printf("%s %d\n", cases[i].name, cases[i].ranks);
        if (!strcmp(name, cases[i].name)) chosen = &cases[i];
    }
    if (!strcmp(name, "--list")) return 0;
    if (!chosen && strcmp(name, "startup")) return fprintf(stderr, "%s: no case %s\n", argv[0], name), 2;

    int wanted = chosen && chosen->threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, provided;
    MPI_Init_thread(&argc, &argv, wanted, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    expect(provided >= wanted);
    if (!chosen) return MPI_Barrier(WORLD), MPI_Finalize();
    out = memset(aligned_alloc(4096, BUFFER_BYTES), 1, BUFFER_BYTES);
    in = memset(aligned_alloc(4096, BUFFER_BYTES), 1, BUFFER_BYTES);
    if (argc == 2) measure(chosen, chosen->argument);
    for (int i = 2; i < argc; i++) measure(chosen, atol(argv[i]));
    return MPI_Finalize();
}
