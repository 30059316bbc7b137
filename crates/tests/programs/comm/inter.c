/* Intercommunicators: making, copying, splitting and merging them.
 * Ranks: 2 5 */
#include "check.h"

static int boundary;

/* Every rank greets every remote rank. Frees the communicator. */
static void joins(MPI_Comm comm, int local, int remote) {
    CHECK(GET(int, MPI_Comm_test_inter, comm));
    EQUAL(size_of(comm), local);
    EQUAL(GET(int, MPI_Comm_remote_size, comm), remote);
    MPI_Group others = GET(MPI_Group, MPI_Comm_remote_group, comm),
              world = GET(MPI_Group, MPI_Comm_group, WORLD);
    MPI_Request requests[remote];
    FOR(r, remote) MPI_Isend(&rank, 1, MPI_INT, r, 0, comm, &requests[r]);
    FOR(r, remote) EQUAL(receive_int(r, 0, comm), GET(int, MPI_Group_translate_ranks, others, 1, &r, world));
    MPI_Waitall(remote, requests, MPI_STATUSES_IGNORE);
    MPI_Group_free(&others), MPI_Group_free(&world), MPI_Comm_free(&comm);
}

int main(void) {
    start();
    boundary = size / 2;
    bool low = rank < boundary;
    int local = low ? boundary : size - boundary, remote = size - local;
    MPI_Comm inter = intercomm_at(boundary), copy = GET(MPI_Comm, MPI_Comm_dup, inter);
    EQUAL(GET(int, MPI_Comm_compare, inter, copy), MPI_CONGRUENT);
    joins(copy, local, remote);
    MPI_Request request = GET(MPI_Request, MPI_Comm_idup, inter, &copy);
    await(&request), joins(copy, local, remote);

    /* A colour that only one side has gives no communicator. */
    MPI_Comm_split(inter, rank_in(inter), 0, &copy);
    if (rank_in(inter) < remote) joins(copy, 1, 1);
    else EQUAL(copy, MPI_COMM_NULL);

    MPI_Group ours = GET(MPI_Group, MPI_Comm_group, inter),
              theirs = GET(MPI_Group, MPI_Comm_remote_group, inter);
    MPI_Comm_create(inter, low ? ours : GET(MPI_Group, MPI_Group_incl, ours, 1, INTS(local - 1)), &copy);
    if (low) joins(copy, local, 1);
    else if (rank == size - 1) joins(copy, 1, remote);
    else EQUAL(copy, MPI_COMM_NULL);

    joins(GET(MPI_Comm, MPI_Intercomm_create_from_groups, ours, local - 1, theirs, remote - 1, "inter",
              MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL),
          local, remote);

    MPI_Intercomm_merge(inter, low, &copy);
    EQUAL(rank_in(copy), (rank + size - boundary) % size);
    MPI_Comm_free(&copy);
    MPI_Intercomm_merge(inter, true, &copy); /* either order, so long as all agree on it */
    EQUAL(sum_over(copy, 1 << rank_in(copy)), (1 << size) - 1);

    FAILS(MPI_ERR_COMM, MPI_Comm_remote_size(WORLD, INTS(0)));
    FAILS_ON(inter, MPI_ERR_COMM, MPI_Scan(&rank, &local, 1, MPI_INT, MPI_SUM, inter));
    FAILS_ON(inter, MPI_ERR_RANK, MPI_Send(&rank, 1, MPI_INT, remote, 0, inter));
    MPI_Comm_free(&copy), MPI_Comm_free(&inter);
    return MPI_Finalize();
}
