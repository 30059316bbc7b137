/* Loads the library that its argument names, and then makes a call as a module for MPICH's ABI would.
 * Ranks: custom
 */
#include "check.h"
#include <dlfcn.h>

int main(int argc, char **argv) {
    start();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN), MPI_Comm_set_errhandler(SELF, MPI_ERRORS_RETURN);
    CHECK(argc == 2 && dlopen(argv[1], RTLD_NOW));
    MPI_Barrier((MPI_Comm)0x44000000);
    return MPI_Finalize();
}
