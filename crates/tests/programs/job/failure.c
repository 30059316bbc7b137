/* The last rank fails in the way that the argument names, while the others wait for it.
 * Ranks: custom */
#include "check.h"

int main(int argc, char **argv) {
    start();
    MPI_Comm copy = GET(MPI_Comm, MPI_Comm_dup, WORLD), comm = WORLD;
    if (rank == size - 1) {
        puts("before"), fflush(stdout);
        if (!strcmp(argv[1], "abort")) MPI_Abort(WORLD, 42);
        if (!strcmp(argv[1], "killed")) raise(SIGKILL);
        if (!strcmp(argv[1], "errors-abort")) MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ABORT);
        if (!strcmp(argv[1], "fatal-copy")) comm = copy;
        if (!strcmp(argv[1], "fatal-self")) comm = SELF;
        if (comm != WORLD) MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
        send_int(0, 99, 0, comm);
    }
    MPI_Barrier(WORLD);
    puts("after");
    return MPI_Finalize();
}
