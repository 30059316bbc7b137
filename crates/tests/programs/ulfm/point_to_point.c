/* Each kind of send, receive and probe ends once its peer has died, and wildcards wait for an
 * acknowledgement.
 *
 * Ranks: 4
 * Survives deaths.
 */
#include "ulfm.h"

enum { VICTIM = 3, SECOND_VICTIM = 1 };
static int *data, *room;

static void transfers_fail(void) {
    MPI_Request requests[6];
    MPI_Datatype strided = committed(GET(MPI_Datatype, MPI_Type_vector, LONG / 2, 1, 2, MPI_INT));
    if (rank == VICTIM) {
        FOR(other, VICTIM) {
            send_int(42, other, 10, WORLD);
            MPI_Isend(data, LONG, MPI_INT, other, 11, WORLD, &requests[other]);
        }
    } else {
        MPI_Isend(data, LONG, MPI_INT, VICTIM, 1, WORLD, &requests[0]);
        MPI_Isend(data, 1, strided, VICTIM, 2, WORLD, &requests[1]);
        MPI_Issend(data, 1, MPI_INT, VICTIM, 3, WORLD, &requests[2]);
        MPI_Irecv(room, 1, MPI_INT, VICTIM, 4, WORLD, &requests[3]);
        MPI_Precv_init(room + 1, 2, 1000, MPI_INT, VICTIM, 5, WORLD, MPI_INFO_NULL, &requests[4]);
        MPI_Recv_init(room + 2001, 1, MPI_INT, VICTIM, 6, WORLD, &requests[5]);
        MPI_Startall(2, &requests[4]);
        MPI_Buffer_attach(malloc(8 * LONG), 8 * LONG);
        MPI_Bsend(data, LONG, MPI_INT, VICTIM, 7, WORLD);
    }
    kill_rank(WORLD, VICTIM);
    MPI_Status statuses[6];
    GIVES(MPI_ERR_IN_STATUS, MPI_Waitall(6, requests, statuses));
    FOR(i, 6) GIVES(FAILED, statuses[i].MPI_ERROR);
    EQUAL(statuses[3].MPI_SOURCE, VICTIM);
    FOR(i, 2) {
        WORKS(MPI_Start(&requests[4 + i]));
        GIVES(FAILED, MPI_Wait(&requests[4 + i], MPI_STATUS_IGNORE));
        MPI_Request_free(&requests[4 + i]);
    }

    /* What had arrived whole is still there. */
    EQUAL(receive_int(VICTIM, 10, WORLD), 42);
    GIVES(FAILED, MPI_Recv(room, LONG, MPI_INT, VICTIM, 11, WORLD, MPI_STATUS_IGNORE));
    GIVES(FAILED, MPI_Send(data, 1, MPI_INT, VICTIM, 0, WORLD));
    GIVES(FAILED, MPI_Probe(VICTIM, 0, WORLD, MPI_STATUS_IGNORE));
    GIVES(FAILED, MPI_Mprobe(VICTIM, 0, WORLD, &(MPI_Message){0}, MPI_STATUS_IGNORE));
    WORKS(MPI_Isend(data, 1, MPI_INT, VICTIM, 0, WORLD, requests));
    MPI_Cancel(requests);
    GIVES(FAILED, MPI_Wait(requests, MPI_STATUS_IGNORE));
    WORKS(MPI_Sendrecv(data, LONG, MPI_INT, (rank + 1) % 3, 0, room, LONG, MPI_INT, (rank + 2) % 3, 0, WORLD,
                       MPI_STATUS_IGNORE));
    IS_SEQUENCE(room, LONG, 0);
    MPI_Type_free(&strided);
}

static void wildcards_wait_for_acknowledgement(void) {
    int value = 0, flag, index, indices[2];
    MPI_Request requests[2];
    MPI_Status statuses[2];
    GIVES(FAILED, MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 20, WORLD, MPI_STATUS_IGNORE));
    GIVES(FAILED, MPI_Probe(MPI_ANY_SOURCE, 20, WORLD, MPI_STATUS_IGNORE));
    MPI_Irecv(room, 1, MPI_INT, rank, 21, WORLD, &requests[0]);
    WORKS(MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 20, WORLD, &requests[1]));
    GIVES(PENDING, MPI_Wait(&requests[1], MPI_STATUS_IGNORE));
    GIVES(PENDING, MPI_Test(&requests[1], &flag, MPI_STATUS_IGNORE));
    EQUAL(flag, 0);
    GIVES(PENDING, MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE));
    EQUAL(index, 1);
    GIVES(MPI_ERR_IN_STATUS, MPI_Waitsome(2, requests, &index, indices, statuses));
    HOLDS(INTS(index, indices[0], statuses[0].MPI_ERROR), 1, 1, PENDING);
    GIVES(MPI_ERR_IN_STATUS, MPI_Waitall(2, requests, statuses));
    HOLDS(INTS(statuses[0].MPI_ERROR, statuses[1].MPI_ERROR), MPI_ERR_PENDING, PENDING);

    EQUAL(GET(int, MPIX_Comm_ack_failed, WORLD, 0), 0);
    flag = 1;
    GIVES(FAILED, MPIX_Comm_agree(WORLD, &flag));
    EQUAL(GET(int, MPIX_Comm_ack_failed, WORLD, size), 1);
    send_int(rank + 100, (rank + 1) % 3, 20, WORLD);
    send_int(0, rank, 21, WORLD);
    WORKS(MPI_Waitall(2, requests, statuses));
    EQUAL(value, (rank + 2) % 3 + 100);
    EQUAL(agreed(WORLD, 7 ^ 1 << rank % 2), 4);
}

static void deaths_are_listed_in_order(void) {
    MPI_Comm survivors = GET(MPI_Comm, MPIX_Comm_shrink, WORLD);
    MPI_Request request;
    MPI_Irecv(room, 1, MPI_INT, MPI_ANY_SOURCE, 30, WORLD, &request);
    kill_rank(survivors, SECOND_VICTIM);
    GIVES(PENDING, MPI_Wait(&request, MPI_STATUS_IGNORE));
    MPI_Cancel(&request);
    WORKS(MPI_Wait(&request, MPI_STATUS_IGNORE));
    FOR(i, 3)
        EQUAL(member(GET(MPI_Group, MPIX_Comm_get_failed, WORLD), i), INTS(VICTIM, SECOND_VICTIM, -1)[i]);
    FOR(i, 2) EQUAL(member(GET(MPI_Group, MPIX_Comm_failure_get_acked, WORLD), i), INTS(VICTIM, -1)[i]);
    FOR(i, 2) EQUAL(member(GET(MPI_Group, MPIX_Comm_get_failed, survivors), i), INTS(SECOND_VICTIM, -1)[i]);
    WORKS(MPI_Comm_free(&survivors));
}

int main(void) {
    start();
    return_errors();
    EQUAL(world_attribute(MPIX_FT), 1);
    data = sequence(LONG, 0), room = sequence(LONG, 1);
    transfers_fail();
    wildcards_wait_for_acknowledgement();
    deaths_are_listed_in_order();
    return finish(2);
}
