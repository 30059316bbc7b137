/* A program that a rank starts is a job of its own, and the two jobs can meet through a port.
 * Ranks: alone 2 */
#include "check.h"
#include <spawn.h>

int main(int argc, char **argv) {
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm inter;
    start();
    if (argc > 1) {
        CHECK(size == 1 && GET(MPI_Comm, MPI_Comm_get_parent) == MPI_COMM_NULL);
        MPI_Comm_connect(argv[1], MPI_INFO_NULL, 0, WORLD, &inter);
        EQUAL(sum_over(inter, 42), GET(int, MPI_Comm_remote_size, inter));
        MPI_Comm_disconnect(&inter);
        return MPI_Finalize();
    }

    pid_t child;
    int status;
    if (rank == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        EQUAL(posix_spawn(&child, argv[0], NULL, NULL, (char *[]){argv[0], port, NULL}, environ), 0);
    }
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, WORLD, &inter);
    EQUAL(sum_over(inter, 1), 42);
    MPI_Comm_disconnect(&inter);
    if (rank == 0) CHECK(waitpid(child, &status, 0) == child && status == 0), MPI_Close_port(port);
    EQUAL(sum_over(WORLD, 1), size);
    return MPI_Finalize();
}
