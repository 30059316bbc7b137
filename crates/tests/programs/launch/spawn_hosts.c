/* Spawns three children with the info key and value that it is given, and prints their hosts.
 * Ranks: custom */
#include "check.h"

int main(int argc, char **argv) {
    start();
    char name[MPI_MAX_PROCESSOR_NAME];
    MPI_Comm inter = GET(MPI_Comm, MPI_Comm_get_parent);
    if (inter != MPI_COMM_NULL) {
        MPI_Get_processor_name(name, &(int){0});
        MPI_Send(name, sizeof name, MPI_CHAR, 0, 0, inter);
    } else {
        FAILS(MPI_ERR_SPAWN, MPI_Comm_spawn(argv[0], NULL, 2, info_with("host", "h2,h99"), 0, WORLD, &inter, NULL));
        MPI_Info info = argc > 2 ? info_with(argv[1], argv[2]) : MPI_INFO_NULL;
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 3, info, 0, WORLD, &inter, MPI_ERRCODES_IGNORE);
        FOR(child, rank == 0 ? 3 : 0) {
            MPI_Recv(name, sizeof name, MPI_CHAR, child, 0, inter, MPI_STATUS_IGNORE);
            printf("%s ", name);
        }
    }
    MPI_Comm_disconnect(&inter);
    return MPI_Finalize();
}
