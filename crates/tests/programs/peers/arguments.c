/* Arguments that MPICH and Open MPI both accept, and results on which they agree, though the standard has no such rule.
 * Ranks: 2 */
#include "check.h"

static void waitall_writes_each_error(void) {
    int got;
    MPI_Request requests[] = {GET(MPI_Request, MPI_Irecv, &got, 1, MPI_INT, previous_rank(), 0, WORLD),
                              GET(MPI_Request, MPI_Isend, &rank, 1, MPI_INT, next_rank(), 0, WORLD), MPI_REQUEST_NULL};
    MPI_Status statuses[LENGTH(requests)];
    memset(statuses, 0x55, sizeof statuses);
    MPI_Waitall(LENGTH(requests), requests, statuses);
    FOR(i, LENGTH(requests)) EQUAL(statuses[i].MPI_ERROR, MPI_SUCCESS);
}

static void an_empty_message_unpacks_to_nothing(void) {
    int position = 0, value = 7;
    MPI_Unpack("", 0, &position, &value, 1, MPI_INT, WORLD);
    CHECK(position == 0 && value == 7);
}

static void a_grid_gives_its_first_dimensions(void) {
    MPI_Comm grid = GET(MPI_Comm, MPI_Cart_create, WORLD, 2, INTS(2, 1), INTS(1, 0), 0);
    int dims[2], periods[2], coords[2];
    MPI_Cart_get(grid, 1, dims, periods, coords);
    CHECK(dims[0] == 2 && periods[0] == 1 && coords[0] == rank);
    MPI_Comm_free(&grid);
}

/* The one edge leads to rank 1, which calls its lack of destinations unweighted. */
static void a_side_with_no_edges_needs_no_weights(void) {
    int *volatile unweighted = MPI_UNWEIGHTED; /* GCC warns of a constant that is passed as an array */
    int other = 1 - rank, *seven = INTS(7), ranks[2], weights[2];
    MPI_Comm graph = GET(MPI_Comm, MPI_Dist_graph_create_adjacent, WORLD, rank, &other, seven, other, &other,
                         rank ? unweighted : seven, MPI_INFO_NULL, 0);
    CHECK(GET(int, MPI_Dist_graph_neighbors_count, graph, &(int){0}, &(int){0}));
    MPI_Dist_graph_neighbors(graph, rank, ranks, weights, other, ranks + 1, weights + 1);
    CHECK(ranks[other] == other && weights[other] == 7);
    MPI_Comm_free(&graph);
}

static void bytes_accumulate_as_unsigned_numbers(void) {
    unsigned char *bytes, operand = 254;
    MPI_Win win = GET(MPI_Win, MPI_Win_allocate, 2, 1, MPI_INFO_NULL, WORLD, &bytes);
    memset(bytes, 3, 2);
    MPI_Win_fence(0, win);
    MPI_Accumulate(&operand, 1, MPI_BYTE, next_rank(), 0, 1, MPI_BYTE, MPI_SUM, win);
    MPI_Accumulate(&operand, 1, MPI_BYTE, next_rank(), 1, 1, MPI_BYTE, MPI_MAX, win);
    MPI_Win_fence(0, win);
    HOLDS(bytes, 1, 254);
    MPI_Win_free(&win);
}

int main(void) {
    start();
    waitall_writes_each_error();
    an_empty_message_unpacks_to_nothing();
    a_grid_gives_its_first_dimensions();
    a_side_with_no_edges_needs_no_weights();
    bytes_accumulate_as_unsigned_numbers();
    return MPI_Finalize();
}
