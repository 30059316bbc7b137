/* Prints the order in which wildcard receives take one message of each other rank. The argument says how they
 * do. Ranks: custom
 */
#include "check.h"

int main(int argc, char **argv) {
    start();
    if (rank > 0) send_int(rank, 0, 0, WORLD);
    else
        FOR(i, size - 1) {
            int source = MPI_ANY_SOURCE;
            MPI_Request request;
            if (!strcmp(argv[1], "probe")) source = GET(MPI_Status, MPI_Probe, source, 0, WORLD).MPI_SOURCE;
            if (!strcmp(argv[1], "request"))
                MPI_Irecv(&source, 1, MPI_INT, source, 0, WORLD, &request), await(&request);
            else source = receive_int(source, 0, WORLD);
            printf("%d", source);
        }
    return MPI_Finalize();
}
