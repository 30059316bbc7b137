/* Buffers of the process, a communicator and a session: given or automatic, flushed and detached.
 * Ranks: 2 */
#include "check.h"

enum { COUNT = 100000, ROOM = COUNT * sizeof(int) + MPI_BSEND_OVERHEAD };
enum Owner { PROCESS, COMM, SESSION, OWNERS };
static int owner, large;
static MPI_Session session;
static MPI_Comm comm;

#define BY_OWNER(process, of_comm, of_session) \
    (owner == PROCESS ? process : owner == COMM ? of_comm : of_session)

static void attach(void *buffer, int bytes) {
    BY_OWNER(EITHER(large, MPI_Buffer_attach, buffer, bytes),
             EITHER(large, MPI_Comm_attach_buffer, comm, buffer, bytes),
             EITHER(large, MPI_Session_attach_buffer, session, buffer, bytes));
}

static void detach(void *attached) {
    void *buffer;
    union {
        int small;
        MPI_Count large;
    } bytes;
    BY_OWNER(EITHER(large, MPI_Buffer_detach, &buffer, (void *)&bytes),
             EITHER(large, MPI_Comm_detach_buffer, comm, &buffer, (void *)&bytes),
             EITHER(large, MPI_Session_detach_buffer, session, &buffer, (void *)&bytes));
    EQUAL(buffer, attached);
    if (buffer != MPI_BUFFER_AUTOMATIC) EQUAL(large ? bytes.large : bytes.small, ROOM);
}

/* Both ranks send before either receives, and spoil what they sent. */
static void send(int serial) {
    int *values = sequence(COUNT, serial);
    MPI_Bsend(values, COUNT, MPI_INT, next_rank(), 0, comm);
    explicit_bzero(values, COUNT * sizeof *values), free(values);
}

static void receive(int serial) {
    static int values[COUNT];
    MPI_Recv(values, COUNT, MPI_INT, previous_rank(), 0, comm, MPI_STATUS_IGNORE);
    IS_SEQUENCE(values, COUNT, serial);
}

/* There is room for one message, so each send shows that the flush before it emptied the buffer. */
static void given_buffer(void) {
    static char buffer[ROOM], too_much[2 * ROOM];
    MPI_Request flush;
    attach(buffer, ROOM);
    FAILS_ON(comm, MPI_ERR_BUFFER, MPI_Bsend(too_much, sizeof too_much, MPI_BYTE, next_rank(), 0, comm));
    send(1), receive(1);
    BY_OWNER(MPI_Buffer_flush(), MPI_Comm_flush_buffer(comm), MPI_Session_flush_buffer(session));
    send(2);
    BY_OWNER(MPI_Buffer_iflush(&flush), MPI_Comm_iflush_buffer(comm, &flush),
             MPI_Session_iflush_buffer(session, &flush));
    receive(2), await(&flush);
    send(3), receive(3);
    detach(buffer);
}

static void automatic_buffer(void) {
    attach(MPI_BUFFER_AUTOMATIC, 0);
    FOR(i, 8) send(i);
    FOR(i, 8) receive(i);
    detach(MPI_BUFFER_AUTOMATIC);
}

/* The nearest buffer serves, even if it is too small and another is not. */
static void precedence(void) {
    static char tiny[MPI_BSEND_OVERHEAD];
    owner = PROCESS, attach(MPI_BUFFER_AUTOMATIC, 0);
    FAILS(MPI_ERR_BUFFER, MPI_Buffer_attach(tiny, sizeof tiny));
    owner = SESSION, attach(tiny, sizeof tiny);
    FAILS_ON(comm, MPI_ERR_BUFFER, MPI_Bsend(&rank, 1, MPI_INT, next_rank(), 0, comm));
    owner = COMM, attach(MPI_BUFFER_AUTOMATIC, 0);
    send(4), receive(4);
    detach(MPI_BUFFER_AUTOMATIC);
    FAILS_ON(comm, MPI_ERR_BUFFER, MPI_Comm_flush_buffer(comm));
    owner = PROCESS, detach(MPI_BUFFER_AUTOMATIC);
}

/* A request is complete at once, and a message that is cancelled gives its room back. */
static void cancelled(void) {
    static char buffer[ROOM];
    static int values[COUNT];
    MPI_Request request;
    MPI_Status status;
    owner = COMM, attach(buffer, ROOM);
    FOR(i, 4) {
        MPI_Ibsend(values, i % 2 ? 1 : COUNT, MPI_INT, next_rank(), 9, comm, &request);
        int complete;
        MPI_Request_get_status(request, &complete, MPI_STATUS_IGNORE), CHECK(complete);
        MPI_Cancel(&request), MPI_Wait(&request, &status);
        CHECK(GET(int, MPI_Test_cancelled, &status));
    }
    detach(buffer);
}

/* One message that stays unmatched does not keep the room of those behind it. */
static void overtaken(void) {
    static char buffer[2 * ROOM];
    static int values[COUNT];
    MPI_Comm_attach_buffer(comm, buffer, sizeof buffer);
    MPI_Bsend(values, COUNT, MPI_INT, next_rank(), 1, comm);
    FOR(i, 5) send(i), receive(i), MPI_Barrier(comm);
    MPI_Recv(values, COUNT, MPI_INT, previous_rank(), 1, comm, MPI_STATUS_IGNORE);
}

int main(void) {
    start();
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group group = GET(MPI_Group, MPI_Group_from_session_pset, session, "mpi://WORLD");
    MPI_Comm_create_from_group(group, "buffered", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    for (owner = 0; owner < OWNERS; owner++)
        for (large = 0; large < 2; large++) {
            CONTEXT("(owner %d, large %d)", owner, large);
            given_buffer();
            automatic_buffer();
        }
    FAILS(MPI_ERR_BUFFER, MPI_Bsend(&rank, 1, MPI_INT, next_rank(), 0, WORLD));
    EQUAL(MPI_Bsend(&rank, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD), MPI_SUCCESS);
    large = false, precedence(), cancelled(), overtaken();
    MPI_Group_free(&group), MPI_Comm_free(&comm), MPI_Session_finalize(&session);

    /* Finalizing delivers what is still buffered. */
    comm = WORLD, MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    if (rank == 0) send(6);
    else usleep(20000), receive(6);
    return MPI_Finalize();
}
