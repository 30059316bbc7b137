/* A send to a rank that has exited without ever hearing from this one can be cancelled, and the job goes on.
 * Ranks: 6 */
#include "check.h"

int main(void) {
    MPI_Session session = GET(MPI_Session, MPI_Session_init, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_Group group = GET(MPI_Group, MPI_Group_from_session_pset, session, "mpi://WORLD");
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_create_from_group, group, "", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL);
    rank = rank_in(comm);
    if (rank == 1) usleep(700000), send_int(7, 2, 0, comm);
    if (rank == 2) {
        usleep(300000);
        MPI_Request request = GET(MPI_Request, MPI_Issend, &rank, 1, MPI_INT, 5, 0, comm);
        MPI_Cancel(&request);
        MPI_Status status = GET(MPI_Status, MPI_Wait, &request);
        CHECK(GET(int, MPI_Test_cancelled, &status));
        EQUAL(receive_int(1, 0, comm), 7);
    }
    MPI_Session_finalize(&session);
}
