/* Cartesian, graph and distributed graph topologies.
 * Ranks: 7 */
#include "check.h"

#define FACTORS(ranks, given, ...)                   \
    do {                                             \
        int *dims = given;                           \
        MPI_Dims_create(ranks, LENGTH(given), dims); \
        HOLDS(dims, __VA_ARGS__);                    \
    } while (0)

static int kind_of(MPI_Comm comm) { return GET(int, MPI_Topo_test, comm); }

static void dimensions(void) {
    FACTORS(7, INTS(0, 0), 7, 1);
    FACTORS(72, INTS(0, 0), 9, 8);
    FACTORS(6, INTS(0, 3, 0), 2, 3, 1);
    FACTORS(1000000, INTS(0, 0, 0), 100, 100, 100);
    FACTORS(INT_MAX, INTS(0, 0), INT_MAX, 1);
    FAILS(MPI_ERR_DIMS, MPI_Dims_create(7, 3, INTS(0, 3, 0)));
}

/* Two rows of three, of which only the rows wrap around. */
static void cartesian(void) {
    int dims[2], periods[2], place[2], from, to, row = rank / 3, column = rank % 3;
    int mapped = GET(int, MPI_Cart_map, WORLD, 2, INTS(2, 3), INTS(0, 1));
    EQUAL(sum_over(WORLD, mapped == MPI_UNDEFINED ? 0 : 1 << mapped), 63);
    MPI_Comm made = GET(MPI_Comm, MPI_Cart_create, WORLD, 2, INTS(2, 3), INTS(0, 1), false);
    EQUAL(made == MPI_COMM_NULL, rank == 6);
    if (rank == 6) return;
    MPI_Comm grid = GET(MPI_Comm, MPI_Comm_dup, made);
    MPI_Comm_free(&made);
    CHECK(kind_of(grid) == MPI_CART && GET(int, MPI_Cartdim_get, grid) == 2);
    MPI_Cart_get(grid, 2, dims, periods, place);
    HOLDS(dims, 2, 3);
    HOLDS(periods, 0, 1);
    HOLDS(place, row, column);
    MPI_Cart_coords(grid, 5, 2, place);
    HOLDS(place, 1, 2);
    EQUAL(GET(int, MPI_Cart_rank, grid, INTS(1, -5)), 4);
    FAILS_ON(grid, MPI_ERR_ARG, MPI_Cart_rank(grid, INTS(2, 0), &to));
    MPI_Cart_shift(grid, 0, 1, &from, &to);
    CHECK(from == (row ? column : MPI_PROC_NULL) && to == (row ? MPI_PROC_NULL : 3 + column));
    MPI_Cart_shift(grid, 1, -4, &from, &to);
    CHECK(from == 3 * row + (column + 1) % 3 && to == 3 * row + (column + 2) % 3);

    MPI_Comm line = GET(MPI_Comm, MPI_Cart_sub, grid, INTS(0, 1)),
             point = GET(MPI_Comm, MPI_Cart_sub, grid, INTS(0, 0));
    MPI_Cart_get(line, 1, dims, periods, place);
    CHECK(dims[0] == 3 && periods[0] && place[0] == column && sum_over(line, rank) == 9 * row + 3);
    CHECK(size_of(point) == 1 && GET(int, MPI_Cartdim_get, point) == 0);
    MPI_Comm_free(&line), MPI_Comm_free(&point), MPI_Comm_free(&grid);
}

static void graph(void) {
    int ends[] = {2, 3, 4, 6}, edges[] = {1, 3, 0, 3, 0, 2}, got_ends[4], got[6], nodes;
    int mapped = GET(int, MPI_Graph_map, WORLD, 4, ends, edges);
    EQUAL(sum_over(WORLD, mapped == MPI_UNDEFINED ? 0 : 1 << mapped), 15);
    MPI_Comm comm = GET(MPI_Comm, MPI_Graph_create, WORLD, 4, ends, edges, false);
    EQUAL(comm == MPI_COMM_NULL, rank >= 4);
    if (rank >= 4) return;
    CHECK(kind_of(comm) == MPI_GRAPH && GET(int, MPI_Graphdims_get, comm, &nodes) == 6 && nodes == 4);
    MPI_Graph_get(comm, 4, 6, got_ends, got);
    CHECK(!memcmp(got_ends, ends, sizeof ends) && !memcmp(got, edges, sizeof edges));
    EQUAL(GET(int, MPI_Graph_neighbors_count, comm, 3), 2);
    MPI_Graph_neighbors(comm, 3, 2, got);
    HOLDS(got, 0, 2);
    MPI_Comm_free(&comm);
}

/* A directed ring whose edges are each declared by a rank at neither end. */
static void distributed_graph(void) {
    int source = (rank + 3) % size, in, out, from[2], to, weight_in[2], weight_out;
    MPI_Comm comm = GET(MPI_Comm, MPI_Dist_graph_create, WORLD, 1, &source, INTS(1),
                        INTS((source + 1) % size), INTS(10 + source), MPI_INFO_NULL, false);
    EQUAL(kind_of(comm), MPI_DIST_GRAPH);
    CHECK(GET(int, MPI_Dist_graph_neighbors_count, comm, &in, &out) && in == 1 && out == 1);
    MPI_Dist_graph_neighbors(comm, 1, from, weight_in, 1, &to, &weight_out);
    CHECK(from[0] == previous_rank() && weight_in[0] == 10 + from[0] && to == next_rank() &&
          weight_out == 10 + rank);
    MPI_Comm_free(&comm);

    /* Rank 0 listens to ranks 5 and 2, in that order; the rest have no edges. */
    int *volatile unweighted = MPI_UNWEIGHTED; /* GCC would take the constant for an empty array */
    MPI_Dist_graph_create_adjacent(WORLD, rank ? 0 : 2, INTS(5, 2), unweighted, rank == 5 || rank == 2,
                                   INTS(0), unweighted, MPI_INFO_NULL, false, &comm);
    CHECK(!GET(int, MPI_Dist_graph_neighbors_count, comm, &in, &out) && in == (rank ? 0 : 2));
    MPI_Neighbor_allgather(&rank, 1, MPI_INT, from, 1, MPI_INT, comm);
    if (rank == 0) HOLDS(from, 5, 2);
    MPI_Comm_free(&comm);
}

int main(void) {
    start();
    EQUAL(kind_of(WORLD), MPI_UNDEFINED);
    FAILS(MPI_ERR_TOPOLOGY, MPI_Cartdim_get(WORLD, INTS(0)));
    MPI_Comm none; /* one rank's bad edge is everyone's error */
    FAILS(MPI_ERR_RANK, MPI_Dist_graph_create(WORLD, rank == 3, INTS(0), INTS(1), INTS(size), INTS(1),
                                              MPI_INFO_NULL, false, &none));
    FAILS(MPI_ERR_ARG, MPI_Cart_create(WORLD, 2, INTS(INT_MAX, INT_MAX), INTS(0, 0), false, &none));
    FAILS(MPI_ERR_ARG, MPI_Graph_create(WORLD, 2, INTS(1, 2), INTS(1, 2), false, &none));
    dimensions();
    cartesian();
    graph();
    distributed_graph();
    return MPI_Finalize();
}
