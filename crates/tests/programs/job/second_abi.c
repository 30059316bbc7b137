/* Loads the library that its first argument names. Then it makes a call as a module for MPICH's ABI would, to the
 * "global" function or to the library's "own", or makes "none".
 * Ranks: custom
 */
#include "check.h"
#include <dlfcn.h>

int main(int argc, char **argv) {
    start();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN), MPI_Comm_set_errhandler(SELF, MPI_ERRORS_RETURN);
    CHECK(argc == 3);
    void *library = dlopen(argv[1], RTLD_NOW);
    CHECK(library);
    CHECK(MPI_Barrier(MPI_COMM_NULL) != MPI_SUCCESS);
    int (*barrier)(MPI_Comm) = strcmp(argv[2], "own") ? MPI_Barrier : dlsym(library, "MPI_Barrier");
    if (strcmp(argv[2], "none")) barrier((MPI_Comm)0x44000000);
    return MPI_Finalize();
}
