/* Long messages without gaps arrive while their sender is outside MPI, wherever it was when they were matched.
 * So do buffered ones.
 * Ranks: 2 5 */
#include "outside.h"

enum { SHORTEST = (64 << 10) / sizeof(int) + 1, MANY = 1500, DATA = 0, MATCHED = 1 };

static int turn;

static void hand_back(void) {
    if (rank == 1) ++*step;
    stay_outside_until(++turn);
}

/* The sender waits in MPI until the message has been matched, and leaves at once. */
static void sender_leaves(int count) {
    int *data = sequence(count, rank == 0 ? turn : -1);
    MPI_Request request;
    CONTEXT("%d ints", count);
    if (rank == 0) {
        MPI_Isend(data, count, MPI_INT, 1, DATA, WORLD, &request);
        receive_int(1, MATCHED, WORLD);
    } else {
        MPI_Probe(0, DATA, WORLD, MPI_STATUS_IGNORE);
        if (turn % 2) send_int(0, 0, MATCHED, WORLD);
        MPI_Irecv(data, count, MPI_INT, 0, DATA, WORLD, &request);
        if (turn % 2 == 0) send_int(0, 0, MATCHED, WORLD);
        await(&request);
        IS_SEQUENCE(data, count, turn);
    }
    hand_back();
    await(&request);
    free(data);
}

static void more_than_a_ring_has_slots(void) {
    static MPI_Request requests[MANY];
    int *data = sequence(SHORTEST + MANY, 0);
    if (rank == 0) {
        FOR(i, MANY) MPI_Isend(data + i, SHORTEST, MPI_INT, 1, DATA, WORLD, &requests[i]);
        ++*step;
    }
    stay_outside_until(++turn);
    if (rank == 1) FOR(i, MANY) {
        MPI_Recv(data, SHORTEST, MPI_INT, 0, DATA, WORLD, MPI_STATUS_IGNORE);
        EQUAL(data[0], i);
        EQUAL(data[SHORTEST - 1], i + SHORTEST - 1);
    }
    hand_back();
    /* Nor do the sends need a further call of their receiver. */
    if (rank == 0) MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE), atomic_fetch_add(step, 1);
    stay_outside_until(++turn);
    free(data);
}

static void buffered_sends(void) {
    enum { COUNT = 15000 };
    int *data = sequence(COUNT + MANY, 0);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    FOR(i, MANY / 3) {
        if (rank == 0) MPI_Bsend(data + i, COUNT, MPI_INT, 1, DATA, WORLD);
        if (rank == 0) continue;
        stay_outside_until(turn + 1);
        MPI_Recv(data, COUNT, MPI_INT, 0, DATA, WORLD, MPI_STATUS_IGNORE);
        IS_SEQUENCE(data, COUNT, i);
    }
    atomic_fetch_add(step, 1), stay_outside_until(turn += 2);
    free(data);
}

int main(void) {
    start();
    share_step();
    if (rank < 2) {
        const int counts[] = {SHORTEST, 100001, 1 << 20};
        FOR(i, 60) sender_leaves(counts[i / 20]);
        FOR(i, 4) sender_leaves(5 << 20);
        more_than_a_ring_has_slots();
        buffered_sends();
    }
    MPI_Win_free(&step_window);
    return MPI_Finalize();
}
