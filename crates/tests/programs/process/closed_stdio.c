/* The library leaves descriptors 0 to 2 alone, whether the program closes them before MPI_Init or, given an argument,
 * after it.
 * Ranks: alone 3 */
#include "check.h"

#include <fcntl.h>

static int saved;

static void close_all(void) { FOR(fd, 3) close(fd); }

/* One of the library's threads may hold a placeholder for a moment, which cannot be read or written. */
static void are_closed(const char *step) {
    FOR(fd, 3) {
        int flags = fcntl(fd, F_GETFL);
        if (flags >= 0 && !(flags & O_PATH)) dup2(saved, 2), FAIL("descriptor %d is open after %s", fd, step);
    }
}

int main(int argc, char **argv) {
    saved = dup(2);
    if (argc == 1) close_all();
    start();
    if (argc > 1) close_all();
    MPI_Comm other = GET(MPI_Comm, MPI_Comm_get_parent);
    if (other != MPI_COMM_NULL) return MPI_Comm_disconnect(&other), MPI_Finalize();
    are_closed("MPI_Init");

    if (rank == 0) usleep(20000);
    EQUAL(sum_over(WORLD, 1), size);
    are_closed("messages");

    char name[MPI_MAX_PORT_NAME], port[MPI_MAX_PORT_NAME];
    sprintf(name, "/tmp/tutti-closed-stdio-%d", sum_over(WORLD, getpid()));
    int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    MPI_File file = GET(MPI_File, MPI_File_open, WORLD, name, mode, MPI_INFO_NULL);
    MPI_File_write_shared(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    are_closed("MPI_File_open");
    MPI_File_close(&file);

    MPI_Open_port(MPI_INFO_NULL, port);
    if (rank == 0) MPI_Publish_name(name, MPI_INFO_NULL, port);
    are_closed("MPI_Open_port");

    MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, &other, MPI_ERRCODES_IGNORE);
    are_closed("MPI_Comm_spawn");
    MPI_Comm_disconnect(&other);
    return MPI_Finalize();
}
