/* Order, wildcards, probes and the null process.
 * Ranks: 2 4 */
#include "check.h"

enum { LONG = 200000, MANY = 60 };

/* Long and short messages never overtake each other, whatever pattern takes them. */
static void order(void) {
    static int buffer[LONG];
    int *values = sequence(LONG + MANY, 0), taken[size];
    MPI_Request requests[MANY];
    FOR(i, MANY) MPI_Isend(values + i, i % 7 ? 1 : LONG, MPI_INT, 0, i % 3, WORLD, &requests[i]);
    FOR(r, size) taken[r] = 0;
    if (rank == 0)
        FOR(i, MANY * size) {
            MPI_Status seen = GET(MPI_Status, MPI_Probe, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD);
            int from = i % 4 ? seen.MPI_SOURCE : MPI_ANY_SOURCE, tag = i % 2 ? seen.MPI_TAG : MPI_ANY_TAG;
            MPI_Status status = GET(MPI_Status, MPI_Recv, buffer, LONG, MPI_INT, from, tag, WORLD);
            int serial = taken[status.MPI_SOURCE]++;
            CHECK(buffer[0] == serial && status.MPI_TAG == serial % 3);
            EQUAL(GET(int, MPI_Get_count, &status, MPI_INT), serial % 7 ? 1 : LONG);
        }
    MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
    MPI_Barrier(WORLD);
}

static void earliest_posted_receive_wins(void) {
    int got[4], tag = world_attribute(MPI_TAG_UB);
    MPI_Request requests[4];
    FOR(i, 4)
        MPI_Irecv(&got[i], 1, MPI_INT, i % 2 ? previous_rank() : MPI_ANY_SOURCE, i / 2 ? MPI_ANY_TAG : tag,
                  WORLD, &requests[i]);
    MPI_Barrier(WORLD);
    FOR(i, 4) send_int(i, next_rank(), tag, WORLD);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    HOLDS(got, 0, 1, 2, 3);
}

static void matched_probes(void) {
    FOR(large, 2)
        FOR(nonblocking, 2)
            FOR(is_long, 2) {
                int count = is_long ? LONG : 1, *out = sequence(count, rank), *in = sequence(count, -9),
                    found = false;
                MPI_Status status;
                MPI_Message message;
                MPI_Request received,
                    sent = GET(MPI_Request, MPI_Isend, out, count, MPI_INT, next_rank(), 3, WORLD);
                while (!found) MPI_Iprobe(previous_rank(), 3, WORLD, &found, &status);
                EQUAL(GET(int, MPI_Get_count, &status, MPI_INT), count);
                if (nonblocking)
                    MPI_Improbe(MPI_ANY_SOURCE, 3, WORLD, &found, &message, &status), CHECK(found);
                else MPI_Mprobe(previous_rank(), MPI_ANY_TAG, WORLD, &message, &status);
                CHECK(status.MPI_SOURCE == previous_rank() && status.MPI_TAG == 3);
                MPI_Iprobe(previous_rank(), 3, WORLD, &found, &status);
                CHECK(!found);
                EQUAL(MPI_Message_fromint(MPI_Message_toint(message)), message);
                if (nonblocking)
                    EITHER(large, MPI_Imrecv, in, count, MPI_INT, &message, &received), await(&received);
                else EITHER(large, MPI_Mrecv, in, count, MPI_INT, &message, &status);
                EQUAL(message, MPI_MESSAGE_NULL);
                IS_SEQUENCE(in, count, previous_rank());
                await(&sent);
                MPI_Barrier(WORLD);
            }
}

static void is_from_nobody(MPI_Status status) {
    CHECK(status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG);
    EQUAL(GET(int, MPI_Get_count, &status, MPI_INT), 0);
}

static void null_process(void) {
    MPI_Message message;
    MPI_Ssend(&rank, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    MPI_Bsend(&rank, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    is_from_nobody(GET(MPI_Status, MPI_Recv, INTS(0), 1, MPI_INT, MPI_PROC_NULL, 0, WORLD));
    is_from_nobody(GET(MPI_Status, MPI_Probe, MPI_PROC_NULL, 0, WORLD));
    is_from_nobody(GET(MPI_Status, MPI_Mprobe, MPI_PROC_NULL, 0, WORLD, &message));
    EQUAL(message, MPI_MESSAGE_NO_PROC);
    is_from_nobody(GET(MPI_Status, MPI_Mrecv, INTS(0), 1, MPI_INT, &message));
}

int main(void) {
    start();
    order();
    earliest_posted_receive_wins();
    matched_probes();
    null_process();
    return MPI_Finalize();
}
