/* Jobs that have come and gone cost no descriptors, mappings or memory to speak of.
 * Ranks: alone 2 */
#include "limits/memory.h"
#include <dirent.h>

static int descriptors(void) {
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

static int mappings(void) {
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int letter; (letter = fgetc(maps)) != EOF;) count += letter == '\n';
    fclose(maps);
    return count;
}

static void talk(MPI_Comm inter) {
    static int values[10000];
    MPI_Allreduce(values, values + 5000, 5000, MPI_INT, MPI_SUM, inter);
    MPI_Comm_disconnect(&inter);
}

static void rounds(const char *program, int count) {
    FOR(i, count) {
        MPI_Comm inter;
        MPI_Comm_spawn(program, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, &inter, MPI_ERRCODES_IGNORE);
        talk(inter);
    }
}

int main(int argc, char **argv) {
    start();
    MPI_Comm parent = GET(MPI_Comm, MPI_Comm_get_parent);
    if (parent != MPI_COMM_NULL) return talk(parent), MPI_Finalize();

    rounds(argv[0], 20);
    long files = descriptors(), maps = mappings(), memory = resident("VmRSS");
    rounds(argv[0], 200);
    files = descriptors() - files, maps = mappings() - maps, memory = resident("VmRSS") - memory;
    CONTEXT("(%ld more descriptors, %ld mappings, %ld bytes)", files, maps, memory);
    /* The last few jobs may still be on their way out. */
    CHECK(files < 30 && maps < 60 && memory < 1 << 20);
    return MPI_Finalize();
}
