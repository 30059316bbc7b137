/* The program's handler gets a fault in a send buffer, even if the thread that makes progress meets it.
 * Ranks: 2
 * Environment: TUTTI_SINGLE_COPY=off */
#include "../stall.h"

enum { COUNT = 100000 };

int main(void) {
    start_with(MPI_THREAD_SINGLE), make_trap();
    MPI_Datatype type = committed(GET(MPI_Datatype, MPI_Type_vector, COUNT, 1, 2, MPI_INT));
    int *room = sequence(COUNT, -1);
    if (rank == 0) {
        FOR(i, COUNT) ((int *)trap)[2 * i] = i;
        set_trap();
        MPI_Request request = GET(MPI_Request, MPI_Isend, trap, 1, type, 1, 0, WORLD);
        while (!has_stalled) usleep(1000);
        await(&request);
    } else {
        MPI_Recv(room, COUNT, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        IS_SEQUENCE(room, COUNT, 0);
    }
    MPI_Type_free(&type), free(room);
    return MPI_Finalize();
}
