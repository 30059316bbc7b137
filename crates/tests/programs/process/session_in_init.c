/* A rank's sessions go on while it waits in MPI_Init for the others.
 * Ranks: 2 */
#include "check.h"


enum { LONG = 1 << 20 };

static MPI_Comm open_world(MPI_Session *session) {
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, session);
    MPI_Group all = GET(MPI_Group, MPI_Group_from_session_pset, *session, "mpi://WORLD");
    return GET(MPI_Comm, MPI_Comm_create_from_group, all, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL);
}

static MPI_Session session;
static MPI_Request request;
static int *values;

/* It starts after MPI_Init has, and leaves a send with gaps, which only MPI_Init can then complete. */
static void *send_late(void *unused) {
    usleep(50000);
    MPI_Comm comm = open_world(&session);
    MPI_Isend(values, 1, committed(GET(MPI_Datatype, MPI_Type_vector, LONG / 2, 1, 2, MPI_INT)), 1, 0, comm, &request);
    return unused;
}

int main(void) {
    values = sequence(LONG, 0);
    if (atoi(getenv("PMI_RANK")) == 0) {
        pthread_t thread;
        pthread_create(&thread, NULL, send_late, NULL);
        start();
        pthread_join(thread, NULL);
        await(&request);
    } else {
        MPI_Recv(values, LONG / 2, MPI_INT, 0, 0, open_world(&session), MPI_STATUS_IGNORE);
        FOR(i, LONG / 2) EQUAL(values[i], 2 * i);
        start();
    }
    EQUAL(sum_over(WORLD, 1), 2);
    MPI_Session_finalize(&session);
    return MPI_Finalize();
}
