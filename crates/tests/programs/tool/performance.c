/* Performance variables count what the program does, in each session by itself.
 * Ranks: 2 */
#include "tool.h"

static MPI_T_pvar_session session, other;

#define READ(handle) ASK(uint64_t, MPI_T_pvar_read, session, handle)
#define PVAR(name, class) meter(session, name, MPI_T_PVAR_CLASS_##class)

/* The other rank is silent meanwhile. */
static void queues(void) {
    MPI_T_pvar_handle depth = PVAR("unexpected_messages", LEVEL), bytes = PVAR("buffered_bytes", LEVEL);
    MPI_T_pvar_handle most = PVAR("unexpected_messages", HIGHWATERMARK);
    MPI_T_pvar_handle most_bytes = PVAR("buffered_bytes", HIGHWATERMARK);
    MPI_T_pvar_handle ever = PVAR("unexpected_messages", COUNTER), posted = PVAR("posted_receives", LEVEL);
    MPI_T_pvar_handle theirs = meter(other, "unexpected_messages", MPI_T_PVAR_CLASS_HIGHWATERMARK);
    pile_up(9, SELF);
    CHECK(READ(depth) == 9 && READ(most) == 0 && READ(ever) == 0);
    clear_away(9, SELF);

    OK(MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES));
    OK(MPI_T_pvar_start(other, theirs));
    pile_up(5, SELF);
    uint64_t held = READ(bytes);
    clear_away(5, SELF);
    CHECK(held >= 5 * sizeof(int) && READ(bytes) == 0 && READ(most_bytes) == held);
    pile_up(7, SELF), clear_away(7, SELF), pile_up(2, SELF);
    CHECK(READ(depth) == 2 && READ(most) == 7 && READ(ever) == 14);
    OK(MPI_T_pvar_reset(session, MPI_T_PVAR_ALL_HANDLES));
    CHECK(READ(depth) == 2 && READ(most) == 2 && READ(ever) == 0);
    EQUAL(ASK(uint64_t, MPI_T_pvar_read, other, theirs), 7);
    clear_away(2, SELF);

    MPI_Request request = GET(MPI_Request, MPI_Irecv, NULL, 0, MPI_INT, 0, 0, SELF);
    EQUAL(READ(posted), 1);
    MPI_Cancel(&request), await(&request);
    EQUAL(READ(posted), 0);

    REFUSES(PVAR_NO_STARTSTOP, MPI_T_pvar_start(session, depth));
    REFUSES(PVAR_NO_STARTSTOP, MPI_T_pvar_stop(session, depth));
    REFUSES(PVAR_NO_WRITE, MPI_T_pvar_reset(session, depth));
    REFUSES(PVAR_NO_WRITE, MPI_T_pvar_write(session, depth, &held));
    REFUSES(PVAR_NO_ATOMIC, MPI_T_pvar_readreset(session, depth, &held));
    REFUSES(INVALID_HANDLE, MPI_T_pvar_read(session, theirs, &held));
    REFUSES(INVALID_HANDLE, MPI_T_pvar_read(session, MPI_T_PVAR_ALL_HANDLES, &held));
}

static void exchange(int count) {
    int *values = sequence(2 * count, 0);
    MPI_Sendrecv(values, count, MPI_INT, 0, 0, values + count, count, MPI_INT, 0, 0, SELF, MPI_STATUS_IGNORE);
    free(values);
}

static void protocols(void) {
    MPI_T_pvar_handle eager = PVAR("eager_messages", COUNTER), bytes = PVAR("eager_bytes", AGGREGATE);
    MPI_T_pvar_handle rendezvous = PVAR("rendezvous_messages", COUNTER);
    MPI_T_pvar_handle rendezvous_bytes = PVAR("rendezvous_bytes", AGGREGATE);
    OK(MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES));
    exchange(1), exchange(3000), exchange(1 << 20);
    CHECK(READ(eager) == 2 && READ(bytes) == 12004 && READ(rendezvous) == 1 && READ(rendezvous_bytes) == 4 << 20);

    OK(MPI_T_pvar_stop(session, eager));
    exchange(1);
    OK(MPI_T_pvar_start(session, eager));
    exchange(1);
    EQUAL(READ(eager), 3);
    EQUAL(ASK(uint64_t, MPI_T_pvar_readreset, session, bytes), 12012);
    OK(MPI_T_pvar_write(session, eager, &(uint64_t){100}));
    exchange(1);
    OK(MPI_T_pvar_stop(session, MPI_T_PVAR_ALL_HANDLES));
    exchange(1);
    CHECK(READ(eager) == 101 && READ(bytes) == 4);

    MPI_T_pvar_handle stale = eager;
    OK(MPI_T_pvar_handle_free(session, &eager));
    EQUAL(eager, MPI_T_PVAR_HANDLE_NULL);
    REFUSES(INVALID_HANDLE, MPI_T_pvar_start(session, stale));
}

static void sleeping(void) {
    MPI_T_pvar_handle sleeps = PVAR("sleeps", COUNTER), time = PVAR("time_asleep", TIMER);
    double before = MPI_Wtime();
    OK(MPI_T_pvar_write(session, time, &(double){2.5}));
    OK(MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES));
    /* Rank 1 answers ever more slowly, until this rank has slept over it. */
    for (int delay = 10000; READ(sleeps) == 0; delay *= 2)
        send_int(delay, 1, 0, WORLD), receive_int(1, 0, WORLD);
    send_int(0, 1, 0, WORLD);
    double asleep = ASK(double, MPI_T_pvar_read, session, time) - 2.5;
    CHECK(asleep > 0 && asleep < MPI_Wtime() - before);
}

int main(void) {
    start(), start_tools();
    session = ASK(MPI_T_pvar_session, MPI_T_pvar_session_create);
    other = ASK(MPI_T_pvar_session, MPI_T_pvar_session_create);
    if (rank == 0) queues(), protocols(), sleeping();
    for (int delay; rank == 1 && (delay = receive_int(0, 0, WORLD));) usleep(delay), send_int(0, 0, 0, WORLD);

    MPI_T_pvar_session stale = session;
    OK(MPI_T_pvar_session_free(&session));
    EQUAL(session, MPI_T_PVAR_SESSION_NULL);
    REFUSES(INVALID_SESSION, MPI_T_pvar_reset(stale, MPI_T_PVAR_ALL_HANDLES));
    REFUSES(INVALID_INDEX, MPI_T_pvar_handle_alloc(other, 999, NULL, &(MPI_T_pvar_handle){0}, NULL));
    OK(MPI_T_finalize());
    return MPI_Finalize();
}
