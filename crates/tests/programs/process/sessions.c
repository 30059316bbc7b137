/* Sessions before, during and after the world model, and one that spans it.
 * Ranks: alone 3 */
#include "check.h"

static MPI_Session open_session(void) {
    MPI_Info hints = info_with("thread_level", "MPI_THREAD_MULTIPLE");
    MPI_Session session = GET(MPI_Session, MPI_Session_init, hints, MPI_ERRORS_ARE_FATAL);
    MPI_Info granted = GET(MPI_Info, MPI_Session_get_info, session);
    EQUAL_TEXT(value_of(granted, "thread_level"), "MPI_THREAD_MULTIPLE");
    MPI_Info_free(&hints), MPI_Info_free(&granted);
    return session;
}

static MPI_Comm comm_of(MPI_Session session, const char *pset) {
    MPI_Group group = GET(MPI_Group, MPI_Group_from_session_pset, session, pset);
    MPI_Comm comm =
        GET(MPI_Comm, MPI_Comm_create_from_group, group, "same tag", MPI_INFO_NULL, MPI_ERRORS_ABORT);
    EQUAL(GET(MPI_Errhandler, MPI_Comm_get_errhandler, comm), MPI_ERRORS_ABORT);
    MPI_Group_free(&group);
    return comm;
}

static void whole_session(void) {
    MPI_Session session = open_session();
    int required = 0;
    FOR(n, GET(int, MPI_Session_get_num_psets, session, MPI_INFO_NULL)) {
        char name[MPI_MAX_PSET_NAME_LEN] = "#";
        int length = 0;
        MPI_Session_get_nth_pset(session, MPI_INFO_NULL, n, &length, name), CHECK(name[0] == '#');
        MPI_Session_get_nth_pset(session, MPI_INFO_NULL, n, &length, name), CHECK(length == strlen(name) + 1);
        MPI_Info about = GET(MPI_Info, MPI_Session_get_pset_info, session, name);
        MPI_Comm comm = comm_of(session, name);
        EQUAL(sum_over(comm, 1), atoi(value_of(about, "mpi_size")));
        if (!strcmp(name, "mpi://WORLD")) required++, CHECK(size_of(comm) == size && rank_in(comm) == rank);
        if (!strcmp(name, "mpi://SELF")) required++, CHECK(size_of(comm) == 1);
        MPI_Info_free(&about), MPI_Comm_free(&comm);
    }
    EQUAL(required, 2);
    MPI_Session_set_errhandler(session, MPI_ERRORS_RETURN);
    MPI_Group group;
    EQUAL(GET(int, MPI_Error_class, MPI_Group_from_session_pset(session, "no://such", &group)), MPI_ERR_ARG);
    MPI_Session_finalize(&session);
    EQUAL(session, MPI_SESSION_NULL);
}

int main(void) {
    MPI_Session session = open_session();
    MPI_Comm comm = comm_of(session, "mpi://WORLD");
    rank = rank_in(comm), size = size_of(comm);
    MPI_Comm_free(&comm), MPI_Session_finalize(&session);
    CONTEXT("(before)"), whole_session();
    CHECK(!GET(int, MPI_Initialized));

    session = open_session(), comm = comm_of(session, "mpi://WORLD");
    MPI_Request spanning = GET(MPI_Request, MPI_Issend, &rank, 1, MPI_INT, next_rank(), 0, comm);
    start();
    CONTEXT("(during)"), whole_session();
    MPI_Finalize();
    EQUAL(receive_int(MPI_ANY_SOURCE, 0, comm), previous_rank());
    await(&spanning), MPI_Comm_free(&comm), MPI_Session_finalize(&session);

    FOR(i, 3) CONTEXT("(after)"), whole_session();
}
