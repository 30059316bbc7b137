/* Collectives and constructors end once a member has died, and the survivors make new communicators.
 *
 * Ranks: 6
 * Survives deaths.
 */
#include "ulfm.h"

static int *data, *room;

static void all_fail(MPI_Comm comm) {
    MPI_Comm made;
    MPI_Request request;
    GIVES(FAILED, MPI_Allreduce(data, room, LONG, MPI_INT, MPI_SUM, comm));
    GIVES(FAILED, MPI_Barrier(comm));
    GIVES(FAILED, MPI_Alltoall(data, 1000, MPI_INT, room, 1000, MPI_INT, comm));
    WORKS(MPI_Iallgather(data, 1, MPI_INT, room, 1, MPI_INT, comm, &request));
    GIVES(FAILED, MPI_Wait(&request, MPI_STATUS_IGNORE));
    GIVES(FAILED, MPI_Comm_dup(comm, &made));
    GIVES(FAILED, MPI_Comm_split(comm, 0, 0, &made));
    EQUAL(made, MPI_COMM_NULL);
}

static void works(MPI_Comm comm) {
    int count = size_of(comm);
    WORKS(MPI_Allreduce(data, room, LONG, MPI_INT, MPI_SUM, comm));
    FOR(i, LONG) EQUAL(room[i], i * count);
}

int main(void) {
    start();
    return_errors();
    data = sequence(LONG, 0), room = sequence(LONG, 0);
    MPI_Comm half = GET(MPI_Comm, MPI_Comm_split, WORLD, rank < 3, 0), inter = intercomm_at(3), made;
    MPI_Comm ring = GET(MPI_Comm, MPI_Cart_create, WORLD, 1, &size, INTS(1), 0);
    MPI_Comm skipped = GET(MPI_Comm, MPI_Comm_dup, WORLD);
    MPI_Request request;
    /* The victim, which is no leader, does its part. Rank 1 never does, so the others must give up on a
     * survivor. */
    if (rank != 1) MPI_Ibcast(room, 1, MPI_INT, 1, skipped, &request);
    kill_rank(WORLD, 4);
    if (rank != 1) GIVES(FAILED, MPI_Wait(&request, MPI_STATUS_IGNORE));

    all_fail(WORLD);
    all_fail(inter);
    GIVES(FAILED, MPI_Intercomm_merge(inter, 0, &made));
    GIVES(FAILED, MPI_Neighbor_allgather(data, 1, MPI_INT, room, 1, MPI_INT, ring));
    GIVES(FAILED, MPI_Cart_sub(ring, INTS(1), &made));
    if (rank < 3) works(half);
    GIVES(FAILED, MPI_Intercomm_create(half, 0, WORLD, rank < 3 ? 3 : 0, 5, &made));

    MPI_Group world = GET(MPI_Group, MPI_Comm_group, WORLD);
    MPI_Group alive =
        GET(MPI_Group, MPI_Group_difference, world, GET(MPI_Group, MPIX_Comm_get_failed, WORLD));
    GIVES(FAILED, MPI_Comm_create_group(WORLD, world, 0, &made));
    GIVES(FAILED, MPI_Comm_create_from_group(world, "all", MPI_INFO_NULL, MPI_ERRORS_RETURN, &made));
    WORKS(MPI_Comm_create_group(WORLD, alive, 0, &made));
    works(made);

    int flag = ~(1 << rank);
    GIVES(FAILED, MPIX_Comm_agree(inter, &flag));
    EQUAL(flag, rank < 3 ? ~0x28 : ~7);
    MPI_Comm shrunk = GET(MPI_Comm, MPIX_Comm_shrink, inter);
    HOLDS(INTS(size_of(shrunk), GET(int, MPI_Comm_remote_size, shrunk)), rank < 3 ? 3 : 2, rank < 3 ? 2 : 3);
    works(GET(MPI_Comm, MPI_Intercomm_merge, shrunk, 0));
    GIVES(FAILED, MPI_Comm_disconnect(&inter));
    EQUAL(inter, MPI_COMM_NULL);

    /* The first coordinator of agreements dies while the others wait in one. */
    MPI_Comm second;
    MPI_Comm first = GET(MPI_Comm, MPIX_Comm_shrink, WORLD);
    if (rank != 0) MPIX_Comm_ishrink(first, &second, &request);
    kill_rank(made, 0);
    WORKS(MPI_Wait(&request, MPI_STATUS_IGNORE));
    EQUAL(size_of(second), 4);
    works(second);
    return finish(2);
}
