/* Past the cap on buffered data senders wait, yet a posted receive always gets its message.
 * Needs shared memory.
 * Ranks: 2
 * Environment: TUTTI_BUFFER_LIMIT=1M */
#include "memory.h"

enum { MESSAGES = 50000, COUNT = 256, DATA = 0, LAST = 1 }; /* 50 MB in all */
static int in[COUNT], *out;

static void receive_all(void) {
    FOR(i, MESSAGES) {
        MPI_Recv(in, COUNT, MPI_INT, 0, DATA, WORLD, MPI_STATUS_IGNORE);
        IS_SEQUENCE(in, COUNT, i);
    }
}

/* The receiver keeps calling MPI without receiving, which is when a library hoards. */
static void blocking_sender_waits(void) {
    if (rank == 0) {
        FOR(i, MESSAGES) MPI_Send(out + i, COUNT, MPI_INT, 1, DATA, WORLD);
        return send_int(0, 1, LAST, WORLD);
    }
    long before = resident("VmHWM");
    for (double end = MPI_Wtime() + 0.5; MPI_Wtime() < end;) {
        int finished;
        MPI_Iprobe(0, LAST, WORLD, &finished, MPI_STATUS_IGNORE), CHECK(!finished);
    }
    receive_all(), receive_int(0, LAST, WORLD);
    CHECK(resident("VmHWM") - before < 8 << 20);
}

static void last_of_a_flood_arrives_first(void) {
    static MPI_Request requests[MESSAGES];
    if (rank == 0) {
        FOR(i, MESSAGES) MPI_Isend(out + i, COUNT, MPI_INT, 1, DATA, WORLD, &requests[i]);
        send_int(7, 1, LAST, WORLD);
        MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
    } else {
        long before = resident("VmHWM");
        EQUAL(receive_int(0, LAST, WORLD), 7);
        CHECK(resident("VmHWM") - before < 16 << 20); /* room for the envelopes, not for the data */
        receive_all();
    }
}

int main(void) {
    start();
    out = sequence(MESSAGES + COUNT, 0);
    blocking_sender_waits();
    MPI_Barrier(WORLD);
    last_of_a_flood_arrives_first();
    return MPI_Finalize();
}
