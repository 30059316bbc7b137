/* Jobs that have come and gone cost no descriptors, mappings or memory. A group of such a job never comes
 * to mean a later one.
 * Ranks: alone 2 */
#include "limits/memory.h"
#include <dirent.h>
#include <malloc.h>

enum { ROUNDS = 300, SAMPLE = 50 };

static int descriptors(void) {
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

static long heap(void) {
    struct mallinfo2 info = mallinfo2();
    return info.uordblks + info.hblkhd;
}

/* No message is unexpected, or the library would keep its memory for the next. */
static void talk(MPI_Comm inter) {
    static int values[3][5000];
    MPI_Request requests[2];
    int others = GET(int, MPI_Comm_remote_size, inter);
    FOR(i, others) MPI_Irecv(values[i], 5000, MPI_INT, i, 0, inter, &requests[i]);
    MPI_Barrier(inter);
    FOR(i, others) MPI_Send(values[2], 5000, MPI_INT, i, 0, inter);
    MPI_Waitall(others, requests, MPI_STATUSES_IGNORE);
}

static void part(MPI_Comm inter, const char *way) {
    talk(inter);
    strcmp(way, "free") ? MPI_Comm_disconnect(&inter) : MPI_Comm_free(&inter);
}

/* The job parts in the given way. Jobs differ in size, so that a later one may not fit a freed number. */
static MPI_Comm spawn(const char *program, char *way) {
    MPI_Comm inter;
    int count = strcmp(way, "free") ? 1 : 2;
    char *arguments[] = {way, NULL};
    MPI_Comm_spawn(program, arguments, count, MPI_INFO_NULL, 0, WORLD, &inter, MPI_ERRCODES_IGNORE);
    return inter;
}

typedef struct {
    long least, mean;
} Heap;

/* Gives the heap after each round, which varies with the jobs that are still on their way out. */
static Heap rounds(const char *program, int count, MPI_Group past) {
    long least = LONG_MAX, sum = 0;
    FOR(i, count) {
        char *way = i % 8 ? "disconnect" : "free";
        MPI_Comm inter = spawn(program, way);
        MPI_Group present = GET(MPI_Group, MPI_Comm_remote_group, inter);
        EQUAL(GET(int, MPI_Group_translate_ranks, past, 1, INTS(0), present), MPI_UNDEFINED);
        MPI_Group_free(&present);
        part(inter, way);
        long bytes = heap();
        sum += bytes, least = bytes < least ? bytes : least;
    }
    return (Heap){least, sum / count};
}

int main(int argc, char **argv) {
    /* The blocks in malloc's caches would count as in use. */
    if (!getenv("GLIBC_TUNABLES")) {
        setenv("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0", 1);
        EQUAL(execv("/proc/self/exe", argv), 0);
    }
    start();
    MPI_Comm parent = GET(MPI_Comm, MPI_Comm_get_parent);
    if (parent != MPI_COMM_NULL) return part(parent, argv[1]), MPI_Finalize();

    /* Of the first job, only a group made from its group stays. */
    MPI_Comm first = spawn(argv[0], "disconnect");
    MPI_Group remote = GET(MPI_Group, MPI_Comm_remote_group, first);
    MPI_Group past = GET(MPI_Group, MPI_Group_union, remote, GET(MPI_Group, MPI_Comm_group, WORLD));
    MPI_Group_free(&remote);
    part(first, "disconnect");

    rounds(argv[0], SAMPLE, past);
    long before = rounds(argv[0], SAMPLE, past).mean;
    long files = descriptors(), maps = mappings(), memory = resident("VmRSS");
    rounds(argv[0], ROUNDS - SAMPLE, past);
    long bytes = rounds(argv[0], SAMPLE, past).least - before;
    files = descriptors() - files, maps = mappings() - maps, memory = resident("VmRSS") - memory;
    CONTEXT("(%ld more descriptors, %ld mappings, %ld bytes, %ld of heap)", files, maps, memory, bytes);
    CHECK(files < 30 && maps < 60 && memory < 1 << 20);
    /* Tables grow with the most jobs that were ever known at once. */
    CHECK(bytes < 32 * ROUNDS);
    return MPI_Finalize();
}
