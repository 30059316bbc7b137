/* A rank can finalize its session while its receiver is outside MPI, and has not received hundreds of its messages.
 * Ranks: 2 */
#include "check.h"

enum { MESSAGES = 300, COUNT = 20 };

int main(void) {
    MPI_Session session = GET(MPI_Session, MPI_Session_init, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_Group group = GET(MPI_Group, MPI_Group_from_session_pset, session, "mpi://WORLD");
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_create_from_group, group, "", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL);
    rank = rank_in(comm);
    char finalized[64];
    sprintf(finalized, "/tmp/tutti-finalized-%d", sum_over(comm, getpid()));
    int *data = sequence(MESSAGES + COUNT, 0), room[COUNT];
    if (rank == 1)
        while (unlink(finalized) != 0) usleep(1000);
    FOR(i, MESSAGES) {
        /* With the pause, each is a message of its own on a network. */
        if (rank == 0) MPI_Send(data + i, COUNT, MPI_INT, 1, 0, comm), usleep(10);
        if (rank == 1) MPI_Recv(room, COUNT, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
        if (rank == 1) IS_SEQUENCE(room, COUNT, i);
    }
    MPI_Comm_free(&comm), MPI_Group_free(&group), MPI_Session_finalize(&session), free(data);
    if (rank == 0) fclose(fopen(finalized, "w"));
}
