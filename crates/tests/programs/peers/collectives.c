/* Liberties that programs take with collectives, since MPICH and Open MPI both allow them.
 * Ranks: 4 */
#include "check.h"

/* Ranks 1 and 2 have no data, and so do not call. */
static void idle_ranks_stay_away(int round) {
    bool is_busy = rank == 0 || rank == 3;
    int *counts = INTS(1, 0, 0, 1), *places = INTS(0, 0, 0, 1), local = 10 * round + rank, both[2], got;
    if (is_busy) {
        MPI_Gatherv(&local, 1, MPI_INT, both, counts, places, MPI_INT, 0, WORLD);
        if (rank == 0) HOLDS(both, local, local + 3);
        MPI_Scatterv(both, counts, places, MPI_INT, &got, 1, MPI_INT, 0, WORLD);
        EQUAL(got, local);
        MPI_Alltoallv(INTS(local, local), counts, places, MPI_INT, both, counts, places, MPI_INT, WORLD);
        HOLDS(both, 10 * round, 10 * round + 3);
    }
    if (rank == 1) MPI_Bcast(NULL, 0, MPI_INT, 1, WORLD);
    if (rank == 2) MPI_Allgather(NULL, 0, MPI_INT, NULL, 0, MPI_INT, WORLD);
    if (round % 2) EQUAL(sum_over(WORLD, 1), size);
}

static void ranks_with_no_neighbors_stay_away(void) {
    int degree = rank < 2, other = rank ^ 1, got;
    MPI_Comm graph = GET(MPI_Comm, MPI_Dist_graph_create_adjacent, WORLD, degree, &other, INTS(1), degree, &other,
                         INTS(1), MPI_INFO_NULL, 0);
    if (degree) {
        MPI_Neighbor_alltoall(&rank, 1, MPI_INT, &got, 1, MPI_INT, graph);
        EQUAL(got, other);
    }
    EQUAL(sum_over(graph, 1), size);
    MPI_Comm_free(&graph);
}

static void a_root_that_gathers_nothing_from_itself_passes_any_count(void) {
    int all[] = {-1, -1, -1, -1};
    MPI_Gatherv(&rank, 1, MPI_INT, all, INTS(0, 1, 1, 1), INTS(0, 1, 2, 3), MPI_INT, 0, WORLD);
    if (rank == 0) HOLDS(all, -1, 1, 2, 3);
}

/* The first half is sent and the second received, but a rank's own block stays where it is. */
static void an_exchange_stays_within_one_array(void) {
    int *values = sequence(8, 10 * rank), from[] = {0, 1, 2, 3}, to[] = {4, 5, 6, 7};
    to[rank] = from[rank];
    MPI_Alltoallv(values, INTS(1, 1, 1, 1), from, MPI_INT, values, INTS(1, 1, 1, 1), to, MPI_INT, WORLD);
    FOR(peer, size) EQUAL(values[to[peer]], 10 * peer + rank);
    free(values);
}

static void arguments_that_do_not_matter_are_ignored(void) {
    int got[4];
    bool is_root = rank == 0;
    MPI_Gather(&rank, 1, MPI_INT, is_root ? got : NULL, is_root ? 1 : -1, is_root ? MPI_INT : MPI_DATATYPE_NULL, 0,
               WORLD);
    if (is_root) HOLDS(got, 0, 1, 2, 3);
    MPI_Reduce(&rank, is_root ? got : &rank, 1, MPI_INT, MPI_SUM, 0, WORLD);
    if (is_root) EQUAL(got[0], 6);
    EQUAL(MPI_Allreduce(NULL, NULL, 0, MPI_INT, MPI_SUM, WORLD), MPI_SUCCESS);
}

static void characters_add_up(void) {
    char sum;
    MPI_Allreduce(&(char){2}, &sum, 1, MPI_CHAR, MPI_SUM, WORLD);
    EQUAL(sum, 2 * size);
}

int main(void) {
    start();
    FOR(round, 4) idle_ranks_stay_away(round);
    ranks_with_no_neighbors_stay_away();
    a_root_that_gathers_nothing_from_itself_passes_any_count();
    an_exchange_stays_within_one_array();
    arguments_that_do_not_matter_are_ignored();
    characters_add_up();
    return MPI_Finalize();
}
