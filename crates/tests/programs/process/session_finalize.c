/* Ending a session waits only for what it must, and a rank that has left holds nobody up.
 * Ranks: 2 */
#include "check.h"

enum { LONG = 1 << 20 };

static MPI_Session open_session(void) { return GET(MPI_Session, MPI_Session_init, MPI_INFO_NULL, MPI_ERRORS_RETURN); }

static bool is_cancelled(MPI_Request request) {
    MPI_Status status;
    MPI_Cancel(&request);
    EQUAL(MPI_Wait(&request, &status), MPI_SUCCESS);
    return GET(int, MPI_Test_cancelled, &status);
}

int main(void) {
    int *values = sequence(LONG, 0), *room = sequence(LONG, 5);
    MPI_Session lasting = open_session(), brief = open_session();
    MPI_Group all = GET(MPI_Group, MPI_Group_from_session_pset, lasting, "mpi://WORLD");
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_create_from_group, all, "all", MPI_INFO_NULL, MPI_ERRORS_RETURN);
    rank = rank_in(comm);

    /* A freed send of one session does not keep another from ending. */
    if (rank == 0) MPI_Request_free(&(MPI_Request){GET(MPI_Request, MPI_Isend, values, LONG, MPI_INT, 1, 0, comm)});
    MPI_Session_finalize(&brief);
    MPI_Barrier(comm);
    if (rank == 1) {
        MPI_Recv(room, LONG, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
        IS_SEQUENCE(room, LONG, 0);
        return MPI_Session_finalize(&lasting);
    }

    EQUAL(MPI_Ssend(values, 1, MPI_INT, 1, 1, comm), MPI_ERR_OTHER);
    CHECK(is_cancelled(GET(MPI_Request, MPI_Isend, values, LONG, MPI_INT, 1, 1, comm)));
    CHECK(!is_cancelled(GET(MPI_Request, MPI_Isend, values, 1, MPI_INT, 1, 1, comm)));
    return MPI_Session_finalize(&lasting);
}
