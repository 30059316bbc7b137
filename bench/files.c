/* Times a collective write or read of 256 MiB of doubles, and prints the median microseconds.
 * Usage: mpiexec -n N files file-{write,read}-{cube,columns}      (N is a power of two)
 * The file lies beside the program and stays in the page cache. Every value is checked. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define IGNORED MPI_STATUS_IGNORE
enum { PLANES = 512, SIDE = 256, TOTAL = PLANES * SIDE * SIDE, ROUNDS = 3 };

static int rank, size;
static int count, run; /* this rank's doubles, and how many of them lie together in the file */
static double *values;

/* Each double of the file is its own index. */
static long index_of(long i) { return (i / run * size + rank) * run + i % run; }

static void expect(int holds) {
    if (holds) return;
    fprintf(stderr, "files: rank %d found a wrong value\n", rank);
    MPI_Abort(WORLD, 2);
}

/* A 3-D array that is cut along its fastest dimension. */
static MPI_Datatype cube(void) {
    MPI_Datatype type;
    run = SIDE / size;
    MPI_Type_create_subarray(3, (int[]){PLANES, SIDE, SIDE}, (int[]){PLANES, SIDE, run},
                             (int[]){0, 0, rank * run}, MPI_ORDER_C, MPI_DOUBLE, &type);
    return type;
}

/* A table with one column for each rank. */
static MPI_Datatype columns(void) {
    MPI_Datatype type;
    run = 1;
    MPI_Type_create_subarray(2, (int[]){count, size}, (int[]){count, 1}, (int[]){0, rank}, MPI_ORDER_C,
                             MPI_DOUBLE, &type);
    return type;
}

/* The ranks make or check the file in contiguous slabs, with no view. */
static void move_slab(MPI_File file, int writes) {
    long first = (long)rank * count, wrong = 0;
    MPI_File_set_view(file, 0, MPI_DOUBLE, MPI_DOUBLE, "native", MPI_INFO_NULL);
    for (long i = 0; i < count; i++) values[i] = writes ? first + i : -1;
    if (writes) MPI_File_write_at(file, first, values, count, MPI_DOUBLE, IGNORED);
    else MPI_File_read_at(file, first, values, count, MPI_DOUBLE, IGNORED);
    for (long i = 0; i < count; i++) wrong += values[i] != first + i;
    expect(wrong == 0);
    MPI_Barrier(WORLD);
}

/* Seconds that the slowest rank took, on a new file. */
static double time_once(const char *path, MPI_Datatype filetype, int writes) {
    MPI_File file;
    long wrong = 0;
    int amode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    MPI_File_open(WORLD, path, amode, MPI_INFO_NULL, &file);
    if (!writes) move_slab(file, 1);
    MPI_File_set_view(file, 0, MPI_DOUBLE, filetype, "native", MPI_INFO_NULL);
    for (long i = 0; i < count; i++) values[i] = writes ? index_of(i) : -1;
    MPI_Barrier(WORLD);
    double seconds = -MPI_Wtime();
    if (writes) MPI_File_write_all(file, values, count, MPI_DOUBLE, IGNORED);
    else MPI_File_read_all(file, values, count, MPI_DOUBLE, IGNORED);
    seconds += MPI_Wtime();
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    for (long i = 0; i < count; i++) wrong += values[i] != index_of(i);
    expect(wrong == 0);
    if (writes) move_slab(file, 0);
    MPI_File_close(&file);
    return seconds;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv) {
    const char *name = argc > 1 ? argv[1] : "";
    char path[4096];
    double seconds[ROUNDS];
    int writes = strstr(name, "write-") != NULL, is_cube = strstr(name, "-cube") != NULL;
    if (!(writes || strstr(name, "read-")) || !(is_cube || strstr(name, "-columns")))
        return fprintf(stderr, "files: no case %s\n", name), 2;
    snprintf(path, sizeof path, "%s.data", argv[0]);

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    count = TOTAL / size;
    values = malloc(count * sizeof *values);
    MPI_Datatype filetype = is_cube ? cube() : columns();
    MPI_Type_commit(&filetype);
    for (int i = 0; i < ROUNDS; i++) seconds[i] = time_once(path, filetype, writes);
    qsort(seconds, ROUNDS, sizeof *seconds, ascending);
    if (rank == 0) printf("%.0f\n", seconds[ROUNDS / 2] * 1e6);
    MPI_Type_free(&filetype);
    return MPI_Finalize();
}
