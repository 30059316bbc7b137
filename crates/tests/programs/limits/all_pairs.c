/* A rank's shared memory, mappings and page faults stay bounded when every rank has sent to every other, again and again.
 * Needs shared memory.
 * Ranks: 48 256 */
#include "../pt2pt/shards.h"
#include "memory.h"
#include <sys/resource.h>
#include <sys/stat.h>

enum { KIB = 1024 / sizeof(int) };

/* The bytes that the job's segment holds, for each rank. */
static long shared_memory(void) {
    long bytes = 0;
    MPI_Barrier(WORLD);
    FOR(fd, rank ? 0 : 100) {
        char path[40], name[100] = "";
        struct stat file;
        sprintf(path, "/proc/self/fd/%d", fd);
        if (readlink(path, name, sizeof name - 1) > 0 && strstr(name, "memfd:tutti") && !fstat(fd, &file))
            bytes += 512 * file.st_blocks;
    }
    MPI_Bcast(&bytes, 1, MPI_LONG, 0, WORLD);
    CHECK(bytes > 0);
    return bytes / size;
}

static long page_faults(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_minflt;
}

/* The block for each peer starts at that peer's rank in `out`. */
static void exchange(int rounds, int count) {
    int *out = sequence(size + count, rank), *in = malloc(sizeof *in * size * count);
    int counts[size], from[size], into[size];
    MPI_Request requests[2][size];
    FOR(peer, size) counts[peer] = count, from[peer] = peer, into[peer] = peer * count;
    FOR(round, rounds) {
        memset(in, 0, sizeof *in * size * count);
        if (round % 2) {
            FOR(peer, size) MPI_Irecv(in + into[peer], count, MPI_INT, peer, 0, WORLD, &requests[0][peer]);
            FOR(peer, size) MPI_Isend(out + peer, count, MPI_INT, peer, 0, WORLD, &requests[1][peer]);
            MPI_Waitall(2 * size, *requests, MPI_STATUSES_IGNORE);
        } else {
            MPI_Alltoallv(out, counts, from, MPI_INT, in, counts, into, MPI_INT, WORLD);
        }
        FOR(peer, size) IS_SEQUENCE(in + into[peer], count, peer + rank);
    }
    free(out), free(in);
}

/* Each pair in turn talks often enough to be given a ring of full size, as long as there are any. */
static void talk_often(void) {
    int *out = sequence(4 * KIB, rank), in[4 * KIB];
    FOR(distance, size) {
        int from = (rank + size - distance) % size, to = (rank + distance) % size;
        FOR(i, 150) {
            int count = i % 8 ? 1 + i % 16 : 4 * KIB;
            MPI_Sendrecv(out, count, MPI_INT, to, i, in, count, MPI_INT, from, i, WORLD, MPI_STATUS_IGNORE);
            IS_SEQUENCE(in, count, from);
        }
    }
    free(out);
}

int main(void) {
    start_with(MPI_THREAD_MULTIPLE);
    shared_memory();
    long maps = mappings(), faults = page_faults();
    exchange(6, KIB);
    long bytes = shared_memory();
    maps = sum_over(WORLD, mappings() - maps) / size, faults = sum_over(WORLD, page_faults() - faults) / size;
    CONTEXT("(%ld KiB, %ld more mappings and %ld page faults a rank)", bytes >> 10, maps, faults);
    CHECK(bytes < 1 << 20 && maps < 20 && faults < 200 + 8 * size);

    if (size < 100) {
        exchange(2, 20 * KIB), exchange(2, 100 * KIB);
        maps = mappings();
        talk_often();
        maps = sum_over(WORLD, mappings() - maps) / size;
        exchange(4, 20 * KIB);
        bytes = shared_memory();
        CONTEXT("(%ld KiB and %ld more mappings a rank)", bytes >> 10, maps);
        CHECK(bytes < 4 << 20 && maps > 16 && maps < 70);

        /* A shard has a pool of its own. */
        begin_threads(WORLD);
        exchange(24, KIB);
        bytes = shared_memory() - bytes;
        CONTEXT("(%ld KiB a rank for a shard)", bytes >> 10);
        CHECK(bytes > 32 << 10 && bytes < 1 << 20);
    }
    return MPI_Finalize();
}
