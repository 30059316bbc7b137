/* Buffered sends in a shard are charged to their buffer, and are flushed and cancelled like any other.
 * Ranks: 2 */
#include "shards.h"

enum { LONG = 50000, BYTES = 2 * (LONG * sizeof(int) + MPI_BSEND_OVERHEAD), GO = 9 };

static MPI_Comm comm;
static int *values;

static int send_long(int tag) { return MPI_Bsend(values, LONG, MPI_INT, 1, tag, comm); }

static void send_all(void) {
    void *buffer = malloc(BYTES), *detached;
    MPI_Buffer_attach(buffer, BYTES);
    send_long(0);
    MPI_Request request = GET(MPI_Request, MPI_Ibsend, values, LONG, MPI_INT, 1, 1, comm);
    FAILS_ON(comm, MPI_ERR_BUFFER, send_long(2));
    MPI_Cancel(&request);
    MPI_Status status = GET(MPI_Status, MPI_Wait, &request);
    CHECK(GET(int, MPI_Test_cancelled, &status));

    /* The room of the cancelled one is free again. A communicator's buffer then takes the place of the
     * process's. */
    send_long(3);
    MPI_Comm_attach_buffer(comm, MPI_BUFFER_AUTOMATIC, 0);
    send_long(4);
    MPI_Request flushes[] = {GET(MPI_Request, MPI_Buffer_iflush),
                             GET(MPI_Request, MPI_Comm_iflush_buffer, comm)};
    CHECK(!is_done(flushes) && !is_done(flushes + 1));
    send_int(0, 1, GO, comm);
    MPI_Waitall(2, flushes, MPI_STATUSES_IGNORE);

    /* This one outlives its communicator's handle, and the end of MPI waits for it. */
    MPI_Comm_detach_buffer(comm, &detached, &(int){0});
    send_long(5);
    MPI_Comm_free(&comm);
    send_int(0, 1, GO, WORLD);
    MPI_Finalize(), free(buffer);
}

static void receive(int tag) {
    MPI_Status status;
    memset(values, 0, LONG * sizeof(int));
    MPI_Recv(values, LONG, MPI_INT, 0, MPI_ANY_TAG, comm, &status);
    EQUAL(status.MPI_TAG, tag);
    IS_SEQUENCE(values, LONG, 0);
}

int main(void) {
    start_with(MPI_THREAD_MULTIPLE);
    comm = GET(MPI_Comm, MPI_Comm_dup, WORLD), values = sequence(LONG, 0);
    begin_threads(comm), settle(comm, 0);
    if (rank == 0) return send_all(), free(values), 0;
    receive_int(0, GO, comm), receive(0), receive(3), receive(4);
    receive_int(0, GO, WORLD), receive(5);
    MPI_Comm_free(&comm), free(values);
    return MPI_Finalize();
}
