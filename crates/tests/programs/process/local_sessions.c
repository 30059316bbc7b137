/* A session waits for no rank that its communicators leave out. Ranks 1 and 3 talk, and rank 1 exits. Only then does
 * rank 2 start MPI, to talk with rank 3. Rank 0 never starts it, unless there is a second argument: then it starts
 * last, and talks with nobody. The first argument is an empty folder.
 * Ranks: custom */
#include "check.h"

#include <fcntl.h>

static void announce(const char *event) { close(creat(event, 0600)); }

static void await_event(const char *event) {
    while (access(event, F_OK)) usleep(1000);
}

static MPI_Group part_of(MPI_Session session, int count, int *ranks) {
    MPI_Group world = GET(MPI_Group, MPI_Group_from_session_pset, session, "mpi://WORLD");
    EQUAL(GET(int, MPI_Group_rank, world), rank);
    return GET(MPI_Group, MPI_Group_incl, world, count, ranks);
}

static MPI_Comm comm_of(MPI_Group group) {
    return GET(MPI_Comm, MPI_Comm_create_from_group, group, "part", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL);
}

int main(int argc, char **argv) {
    EQUAL(chdir(argv[1]), 0);
    rank = atoi(getenv("PMI_RANK") ?: getenv("PMIX_RANK"));
    if (rank == 0 && argc < 3) return 0;
    if (rank == 0) await_event("second");
    if (rank == 2) await_event("first"), usleep(50000);

    MPI_Session session = GET(MPI_Session, MPI_Session_init, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_Group own = part_of(session, 1, &rank);
    EQUAL(sum_over(comm_of(own), 5), 5);
    MPI_Free_mem(GET(void *, MPI_Alloc_mem, 1 << 20, MPI_INFO_NULL));
    if (rank % 2) EQUAL(sum_over(comm_of(part_of(session, 2, INTS(3, 1))), rank), 4);
    if (rank >= 2) {
        MPI_Group other = part_of(session, 1, INTS(5 - rank));
        MPI_Comm inter = GET(MPI_Comm, MPI_Intercomm_create_from_groups, own, 0, other, 0, "late", MPI_INFO_NULL,
                             MPI_ERRORS_ARE_FATAL);
        EQUAL(sum_over(inter, rank), 5 - rank);
    }
    MPI_Session_finalize(&session);
    if (rank == 1) announce("first");
    if (rank == 2) announce("second");
}
