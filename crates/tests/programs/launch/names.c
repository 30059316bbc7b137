/* A name that rank 0 publishes is seen, and cannot be taken, by ranks on any host.
 * Ranks: custom */
#include "check.h"

int main(void) {
    start();
    char port[MPI_MAX_PORT_NAME], found[MPI_MAX_PORT_NAME];
    if (rank == 0) MPI_Open_port(MPI_INFO_NULL, port), MPI_Publish_name("the ocean", MPI_INFO_NULL, port);
    MPI_Bcast(port, sizeof port, MPI_CHAR, 0, WORLD);
    MPI_Lookup_name("the ocean", MPI_INFO_NULL, found);
    EQUAL_TEXT(found, port);
    MPI_Barrier(WORLD);
    FAILS(MPI_ERR_SERVICE, MPI_Publish_name("the ocean", MPI_INFO_NULL, port));
    if (rank != 0) FAILS(MPI_ERR_SERVICE, MPI_Unpublish_name("the ocean", MPI_INFO_NULL, port));
    MPI_Barrier(WORLD);

    if (rank == 0) MPI_Unpublish_name("the ocean", MPI_INFO_NULL, port);
    MPI_Barrier(WORLD);
    FAILS(MPI_ERR_NAME, MPI_Lookup_name("the ocean", MPI_INFO_NULL, found));
    MPI_Barrier(WORLD);
    if (rank == size - 1) MPI_Publish_name("the ocean", MPI_INFO_NULL, port);
    return MPI_Finalize();
}
