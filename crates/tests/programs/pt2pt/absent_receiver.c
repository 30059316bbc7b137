/* Sends of up to 64 KiB complete while their receiver is outside MPI, and then arrive while their sender is.
 * Ranks: 2 5 */
#include "outside.h"

enum { MOST = (64 << 10) / sizeof(int) };

static void send_in_mode(int mode, const int *data, int count) {
    MPI_Request request;
    if (mode == 0) return (void)MPI_Send(data, count, MPI_INT, 1, 0, WORLD);
    MPI_Isend(data, count, MPI_INT, 1, 0, WORLD, &request);
    if (mode == 1) await(&request);
    while (!is_done(&request)) {}
}

/* All of them together are more than any ring or socket holds. */
static void burst(int turn, int messages, int most) {
    int *data = sequence(MOST + messages, 0);
    FOR(i, messages) {
        CONTEXT("message %d of up to %d ints", i, most);
        int count = i % 4 ? i * 7919 % most : most;
        if (rank == 0) send_in_mode(i % 3, data + i, count);
        if (rank != 1) continue;
        MPI_Status status;
        stay_outside_until(2 * turn + 1);
        MPI_Recv(data, MOST, MPI_INT, 0, 0, WORLD, &status);
        EQUAL(GET(int, MPI_Get_count, &status, MPI_INT), count);
        IS_SEQUENCE(data, count, i);
    }
    if (rank < 2) atomic_fetch_add(step, 1), stay_outside_until(2 * turn + 2);
    free(data);
}

/* A long message that has been asked for would fill whatever room is made for the short ones. */
static void behind_a_stream(int turn) {
    enum { LONG = 80 << 20, SHORT = 8000, MESSAGES = 1000 };
    int *data = calloc(LONG, sizeof *data), *few = sequence(SHORT, 0);
    MPI_Request request;
    if (rank == 0) {
        MPI_Isend(data, LONG, MPI_INT, 1, 1, WORLD, &request);
        stay_outside_until(2 * turn + 1);
        FOR(i, MESSAGES) is_done(&request), MPI_Send(few, SHORT, MPI_INT, 1, 0, WORLD);
        atomic_fetch_add(step, 1);
    } else {
        MPI_Probe(0, 1, WORLD, MPI_STATUS_IGNORE);
        MPI_Irecv(data, LONG, MPI_INT, 0, 1, WORLD, &request);
        atomic_fetch_add(step, 1), stay_outside_until(2 * turn + 2);
        FOR(i, MESSAGES) MPI_Recv(few, SHORT, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    }
    await(&request);
    free(data), free(few);
}

int main(void) {
    start();
    share_step();
    const int bursts[][2] = {{600, MOST}, {20000, 4}, {10000, 600}, {600, MOST}};
    FOR(turn, LENGTH(bursts)) burst(turn, bursts[turn][0], bursts[turn][1]);
    if (size == 2) behind_a_stream(LENGTH(bursts));
    MPI_Win_free(&step_window);
    return MPI_Finalize();
}
