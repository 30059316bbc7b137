/* Messages that are too long for their buffer, or that end in the middle of an element.
 * Ranks: 1 2 */
#include "check.h"

static void truncated(int count) {
    CONTEXT("(count %d)", count);
    int *out = sequence(count, 0), *in = calloc(count, sizeof *in), room = count / 2;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Isend(out, count, MPI_INT, next_rank(), 1, WORLD, &requests[0]);
    MPI_Probe(previous_rank(), 1, WORLD, statuses);
    FAILS(MPI_ERR_TRUNCATE, MPI_Recv(in, room, MPI_INT, previous_rank(), 1, WORLD, statuses));
    CHECK(statuses[0].MPI_SOURCE == previous_rank() && statuses[0].MPI_TAG == 1);
    await(&requests[0]);

    MPI_Irecv(in, room, MPI_INT, previous_rank(), 1, WORLD, &requests[1]), MPI_Barrier(WORLD);
    MPI_Isend(out, count, MPI_INT, next_rank(), 1, WORLD, &requests[0]);
    FAILS(MPI_ERR_IN_STATUS, MPI_Waitall(2, requests, statuses));
    CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS || statuses[0].MPI_ERROR == MPI_ERR_PENDING);
    EQUAL(GET(int, MPI_Error_class, statuses[1].MPI_ERROR), MPI_ERR_TRUNCATE);
    await(&requests[0]);
    FOR(i, count - room) EQUAL(in[room + i], 0);

    MPI_Sendrecv(out, count, MPI_INT, next_rank(), 1, in, count, MPI_INT, previous_rank(), 1, WORLD,
                 statuses);
    IS_SEQUENCE(in, count, 0);
}

/* Triples of ints, each followed by a gap, of which the last gets one int or a part of one. */
static void partial(int triples) {
    int count = 3 * triples + 1, *out = sequence(count, 1), *in = calloc(4 * triples + 4, sizeof *in);
    MPI_Datatype dense = GET(MPI_Datatype, MPI_Type_contiguous, 3, MPI_INT);
    MPI_Datatype triple = committed(GET(MPI_Datatype, MPI_Type_create_resized, dense, 0, 16));
    MPI_Status status = GET(MPI_Status, MPI_Sendrecv, out, count, MPI_INT, next_rank(), 0, in, triples + 1,
                            triple, previous_rank(), 0, WORLD);
    EQUAL(GET(int, MPI_Get_count, &status, triple), MPI_UNDEFINED);
    EQUAL(GET(int, MPI_Get_elements, &status, triple), count);
    FOR(i, 4 * triples + 4) EQUAL(in[i], i % 4 == 3 || i > 4 * triples ? 0 : i - i / 4 + 1);

    MPI_Sendrecv(out, 4 * count - 2, MPI_BYTE, next_rank(), 0, in, triples + 1, triple, previous_rank(), 0,
                 WORLD, &status);
    EQUAL(GET(int, MPI_Get_count, &status, triple), MPI_UNDEFINED);
    EQUAL(GET(int, MPI_Get_count, &status, MPI_BYTE), 4 * count - 2);
    MPI_Type_free(&dense), MPI_Type_free(&triple);
}

int main(void) {
    start();
    for (int count = 1; count < 2000000; count *= 11) truncated(count), partial(count / 3);
    return MPI_Finalize();
}
