/* Ranks exchange long messages and share a window, whichever namespaces they have. Where all have the same process id
 * and the same addresses, a copy from the wrong process would find the reader's own values.
 * Ranks: custom */
#include "check.h"

enum { LONG = 1 << 20 };

int main(void) {
    start();
    int *values = sequence(LONG, rank), *room = sequence(LONG, -1), *shared;
    FOR(round, 4) {
        MPI_Sendrecv(values, LONG, MPI_INT, next_rank(), 0, room, LONG, MPI_INT, previous_rank(), 0, WORLD,
                     MPI_STATUS_IGNORE);
        IS_SEQUENCE(room, LONG, previous_rank());
        IS_SEQUENCE(values, LONG, rank);
    }

    MPI_Comm host = GET(MPI_Comm, MPI_Comm_split_type, WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL);
    EQUAL(size_of(host), size);
    MPI_Win window = GET(MPI_Win, MPI_Win_allocate_shared, sizeof(int), sizeof(int), MPI_INFO_NULL, host, &shared);
    *shared = rank;
    MPI_Win_fence(0, window);
    EQUAL(shared[next_rank() - rank], next_rank());
    MPI_Win_free(&window);

    /* A process id would not tell that the other ranks have exited. */
    MPI_Session session = GET(MPI_Session, MPI_Session_init, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_Group all = GET(MPI_Group, MPI_Group_from_session_pset, session, "mpi://WORLD");
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_create_from_group, all, "", MPI_INFO_NULL, MPI_ERRORS_RETURN);
    MPI_Finalize();
    if (rank == 0) EQUAL(MPI_Ssend(values, 1, MPI_INT, 1, 0, comm), MPI_ERR_OTHER);
    return MPI_Session_finalize(&session);
}
