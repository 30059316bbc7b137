/* Collectives whose two sides use different types, that move nothing, or that overlap in time.
 * Ranks: 1 4 7 */
#include "check.h"

static void transpose(void) {
    int matrix[size][size], *row = sequence(size, 100 * rank);
    MPI_Datatype strided = GET(MPI_Datatype, MPI_Type_vector, size, 1, size, MPI_INT);
    MPI_Datatype column = committed(GET(MPI_Datatype, MPI_Type_create_resized, strided, 0, sizeof(int)));
    MPI_Allgather(row, size, MPI_INT, matrix, 1, column, WORLD);
    FOR(i, size)
        FOR(j, size) EQUAL(matrix[i][j], 100 * j + i);
    memset(matrix, 0, sizeof matrix);
    MPI_Gather(row, size, MPI_INT, matrix, 1, column, size / 2, WORLD);
    MPI_Scatter(matrix, 1, column, memset(row, 0, size * sizeof *row), size, MPI_INT, size / 2, WORLD);
    IS_SEQUENCE(row, size, 100 * rank);
    MPI_Type_free(&strided), MPI_Type_free(&column);
}

/* Ranks count the same bytes differently, so no algorithm may be chosen by count. */
static void unequal_counts(void) {
    enum { LONG = 300000 };
    int *values = sequence(LONG, rank);
    MPI_Datatype whole = committed(GET(MPI_Datatype, MPI_Type_contiguous, LONG, MPI_INT));
    MPI_Bcast(values, rank % 2 ? 1 : LONG, rank % 2 ? whole : MPI_INT, 0, WORLD);
    IS_SEQUENCE(values, LONG, 0);
    MPI_Type_free(&whole);
}

static void empty_types(void) {
    int value = rank;
    MPI_Datatype empty = committed(GET(MPI_Datatype, MPI_Type_contiguous, 0, MPI_INT));
    MPI_Bcast(&value, rank % 2 ? 5 : 0, rank % 2 ? empty : MPI_INT, 0, WORLD);
    MPI_Alltoall(NULL, 0, MPI_INT, &value, 3, empty, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, NULL, 0, MPI_INT, MPI_SUM, WORLD);
    EQUAL(value, rank);
    MPI_Type_free(&empty);
}

static void empty_calls_are_checked(void) {
    int none[size];
    FOR(peer, size) none[peer] = 0;
    MPI_Datatype uncommitted = GET(MPI_Datatype, MPI_Type_contiguous, 2, MPI_INT);
    FAILS(MPI_ERR_ROOT, MPI_Bcast(NULL, 0, MPI_INT, size, WORLD));
    FAILS(MPI_ERR_OP, MPI_Reduce(NULL, NULL, 0, MPI_DOUBLE, MPI_BAND, 0, WORLD));
    FAILS(MPI_ERR_OP, MPI_Allreduce(&rank, &size, 0, MPI_DOUBLE, MPI_BAND, WORLD));
    FAILS(MPI_ERR_TYPE, MPI_Allgatherv(NULL, 0, MPI_INT, NULL, none, none, uncommitted, WORLD));
    MPI_Type_free(&uncommitted);
}

/* More plans than a communicator keeps are made, while one is in use. Each rank in turn has the only block. */
static void many_plans(void) {
    enum { LONGEST = 400 };
    int sum, counts[size], places[size], got[LONGEST], *values = sequence(LONGEST, rank);
    MPI_Request request = GET(MPI_Request, MPI_Iallreduce, &size, &sum, 1, MPI_INT, MPI_SUM, WORLD);
    FOR(length, LONGEST) {
        FOR(peer, size) counts[peer] = peer == length % size ? length : 0, places[peer] = 0;
        MPI_Allgatherv(values, counts[rank], MPI_INT, got, counts, places, MPI_INT, WORLD);
        IS_SEQUENCE(got, length, length % size);
    }
    await(&request);
    EQUAL(sum, size * size);
}

/* A wildcard receive stays posted throughout, and must catch nothing of theirs. */
static void overlapping(void) {
    enum { MANY = 200 };
    int values[MANY], caught;
    MPI_Request requests[MANY];
    MPI_Request wildcard =
        GET(MPI_Request, MPI_Irecv, &caught, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD);
    FOR(i, MANY) {
        values[i] = rank + i;
        if (i % 2) MPI_Ibcast(&values[i], 1, MPI_INT, i % size, WORLD, &requests[i]);
        else MPI_Iallreduce(MPI_IN_PLACE, &values[i], 1, MPI_INT, MPI_MAX, WORLD, &requests[i]);
        if (i % 50 == 0) EQUAL(sum_over(WORLD, i), size * i);
    }
    FOR(i, MANY) await(&requests[rank % 2 ? i : MANY - 1 - i]);
    FOR(i, MANY) EQUAL(values[i], i + (i % 2 ? i % size : size - 1));
    send_int(5, rank, 0, WORLD);
    await(&wildcard);
    EQUAL(caught, 5);
}

/* Persistent collectives may be started in a different order on each rank. */
static void started_in_any_order(void) {
    int sum = 1, latest = rank;
    MPI_Request requests[2];
    MPI_Allreduce_init(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[rank % 2]);
    MPI_Allreduce_init(MPI_IN_PLACE, &latest, 1, MPI_INT, MPI_MAX, WORLD, MPI_INFO_NULL,
                       &requests[1 - rank % 2]);
    MPI_Startall(2, requests);
    FOR(i, 2) await(&requests[i]), MPI_Request_free(&requests[i]);
    CHECK(sum == size && latest == size - 1);
}

int main(void) {
    start();
    transpose();
    unequal_counts();
    empty_types();
    empty_calls_are_checked();
    many_plans();
    overlapping();
    started_in_any_order();
    return MPI_Finalize();
}
