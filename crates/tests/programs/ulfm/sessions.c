/* A session's communicator is shrunk, and the survivors of one that has ended make another in a new session.
 *
 * Ranks: 4
 * Survives deaths.
 */
#include "ulfm.h"

static MPI_Session session;

static MPI_Group everybody(void) {
    session = GET(MPI_Session, MPI_Session_init, MPI_INFO_NULL, MPI_ERRORS_RETURN);
    return GET(MPI_Group, MPI_Group_from_session_pset, session, "mpi://WORLD");
}

static int make(MPI_Group group, const char *tag, MPI_Comm *comm) {
    return MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_RETURN, comm);
}

int main(void) {
    MPI_Comm comm;
    WORKS(make(everybody(), "first", &comm));
    rank = rank_in(comm), size = size_of(comm);
    int *is_tolerant;
    CHECK(GET(int, MPI_Comm_get_attr, comm, MPIX_FT, &is_tolerant) && *is_tolerant);
    kill_rank(comm, 0);
    GIVES(FAILED, MPI_Barrier(comm));
    MPI_Comm shrunk = GET(MPI_Comm, MPIX_Comm_shrink, comm);
    EQUAL(sum_over(shrunk, rank), 6);
    MPI_Comm_free(&comm), MPI_Comm_disconnect(&shrunk);
    WORKS(MPI_Session_finalize(&session));

    MPI_Group group = everybody();
    GIVES(FAILED, make(group, "second", &comm));
    WORKS(make(GET(MPI_Group, MPI_Group_excl, group, 1, INTS(0)), "second", &comm));
    /* A rank may exit as soon as it has the decision. */
    EQUAL(agreed(comm, ~(1 << rank)), ~14);
    MPI_Comm_free(&comm);
    WORKS(MPI_Session_finalize(&session));
}
