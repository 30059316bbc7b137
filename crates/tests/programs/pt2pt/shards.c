/* What is under way on a communicator when threads make it move to a shard, and what crosses shards afterwards. Only
 * rank 0 has threads. Each case has its own communicator, and so its own shard.
 * Ranks: 2 */
#include "shards.h"

enum { LONG = 100000, STREAM = 60, POSTED = 20 };

static MPI_Comm dup_world(void) { return GET(MPI_Comm, MPI_Comm_dup, WORLD); }
static int count_of(MPI_Status *status) { return GET(int, MPI_Get_count, status, MPI_INT); }

static MPI_Request post(int *room, int count, int from, int tag, MPI_Comm comm) {
    return GET(MPI_Request, MPI_Irecv, room, count, MPI_INT, from, tag, comm);
}

static void assert_cancelled(MPI_Request *request) {
    MPI_Status status = GET(MPI_Status, MPI_Wait, request);
    CHECK(GET(int, MPI_Test_cancelled, &status));
}

/* Message `number` of a stream is short, synchronous or long, and has its number as its tag. */
static int length_of(int number) { return number % 3 == 2 ? LONG : 1 + number % 2 * 5000; }

static MPI_Request send_numbered(int number, MPI_Comm comm) {
    static int *values;
    if (!values) values = sequence(LONG + STREAM, 0);
    return GET(MPI_Request, (number % 3 == 1 ? MPI_Issend : MPI_Isend), values + number, length_of(number), MPI_INT,
               !rank, number, comm);
}

static void check_numbered(int number, int *values, MPI_Status *status) {
    EQUAL(status->MPI_TAG, number);
    EQUAL(status->MPI_SOURCE, !rank);
    EQUAL(count_of(status), length_of(number));
    IS_SEQUENCE(values, length_of(number), number);
}

static struct Stream {
    MPI_Comm comm;
    MPI_Request sends[STREAM], receives[STREAM];
    int *rooms[STREAM], sent, posted;
} unexpected, posted;

static void send_until(struct Stream *it, int end) {
    for (; it->sent < end; it->sent++) it->sends[it->sent] = send_numbered(it->sent, it->comm);
}

static void post_until(struct Stream *it, int end) {
    for (; it->posted < end; it->posted++) {
        it->rooms[it->posted] = sequence(LONG, -LONG);
        it->receives[it->posted] = post(it->rooms[it->posted], LONG, MPI_ANY_SOURCE, MPI_ANY_TAG, it->comm);
    }
}

static void finish_stream(struct Stream *it) {
    MPI_Status statuses[STREAM];
    while (it->sent < STREAM) send_until(it, it->sent + 1), MPI_Barrier(WORLD);
    post_until(it, STREAM);
    MPI_Waitall(STREAM, it->receives, statuses);
    MPI_Waitall(STREAM, it->sends, MPI_STATUSES_IGNORE);
    FOR(i, STREAM) check_numbered(i, it->rooms[i], &statuses[i]), free(it->rooms[i]);
}

/* Each wait is for something that comes only once another shard, or the main engine, has made progress. */
static void any_wait_moves_all(bool tests) {
    MPI_Comm first = dup_world(), second = dup_world();
    settle(first, 0), settle(second, 0);
    int sum, value, *values = sequence(LONG, 0);
    MPI_Request others[2] = {GET(MPI_Request, MPI_Iallreduce, &size, &sum, 1, MPI_INT, MPI_SUM, first)};
    if (rank == 0) {
        others[1] = post(values, LONG, 1, 0, first);
        MPI_Request last = post(&value, 1, 1, 0, second);
        if (!tests) await(&last);
        while (!is_done(&last)) {}
    } else {
        others[1] = GET(MPI_Request, MPI_Issend, values, LONG, MPI_INT, 0, 0, first);
    }
    MPI_Waitall(2, others, MPI_STATUSES_IGNORE);
    if (rank == 1) send_int(1, 0, 0, second);
    EQUAL(sum, 4);
    MPI_Comm_free(&first), MPI_Comm_free(&second), free(values);
}

static void requests_outlive_their_objects(void) {
    MPI_Comm comm = dup_world();
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    settle(comm, 0);
    MPI_Datatype gaps = committed(GET(MPI_Datatype, MPI_Type_vector, 2, 1, 2, MPI_INT));
    int short_room, room[3] = {0}, matched;
    MPI_Request too_short = post(&short_room, 1, !rank, 0, comm);
    MPI_Request scattered = GET(MPI_Request, MPI_Irecv, room, 1, gaps, !rank, 1, comm);
    MPI_Type_free(&gaps);
    FOR(tag, 3) MPI_Send(INTS(5, 6), tag == 2 ? 1 : 2, MPI_INT, !rank, tag, comm);
    MPI_Message message;
    MPI_Mprobe(!rank, 2, comm, &message, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
    EQUAL(GET(int, MPI_Error_class, MPI_Wait(&too_short, MPI_STATUS_IGNORE)), MPI_ERR_TRUNCATE);
    MPI_Request copy = scattered;
    await(&scattered);
    HOLDS(room, 5, 0, 6);
    FAILS(MPI_ERR_REQUEST, MPI_Wait(&copy, MPI_STATUS_IGNORE));
    MPI_Mrecv(&matched, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    EQUAL(matched, 5);
}

/* The shard ends the requests before the one that fails, and the general path the rest. */
static void a_wait_for_all_fails_midway(void) {
    MPI_Comm comm = dup_world();
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    settle(comm, 0);
    int room[3] = {0};
    MPI_Request requests[3];
    FOR(tag, 3) requests[tag] = post(room + tag, 1, !rank, tag, comm);
    FOR(tag, 3) MPI_Send(INTS(5 + tag, 0), tag == 1 ? 2 : 1, MPI_INT, !rank, tag, comm);
    settle(comm, 3);
    EQUAL(MPI_Waitall(3, requests, MPI_STATUSES_IGNORE), MPI_ERR_IN_STATUS);
    HOLDS(room, 5, 6, 7);
    FOR(tag, 3) EQUAL(requests[tag], MPI_REQUEST_NULL);
    MPI_Comm_free(&comm);
}

/* The general path takes a persistent request back from its shard for a cancel, and for a wait that spans shards. */
static void persistent_requests_move_both_ways(void) {
    MPI_Comm comm = dup_world();
    settle(comm, 0);
    int out, in, nothing, index;
    MPI_Status statuses[4];
    MPI_Request requests[4] = {GET(MPI_Request, MPI_Recv_init, &in, 1, MPI_INT, !rank, 0, comm),
                               GET(MPI_Request, MPI_Ssend_init, &out, 1, MPI_INT, !rank, 0, comm),
                               GET(MPI_Request, MPI_Recv_init, &nothing, 1, MPI_INT, MPI_PROC_NULL, 0, comm)};
    MPI_Comm_free(&comm);
    for (out = 0; out < 12; out++) {
        requests[3] = out % 4 == 3 ? GET(MPI_Request, MPI_Ibarrier, WORLD) : MPI_REQUEST_NULL;
        MPI_Startall(3, requests);
        MPI_Waitall(4, requests, statuses);
        EQUAL(in, out);
        EQUAL(statuses[0].MPI_SOURCE, !rank);
        EQUAL(statuses[2].MPI_SOURCE, MPI_PROC_NULL);
        MPI_Waitany(4, requests, &index, MPI_STATUS_IGNORE);
        EQUAL(index, MPI_UNDEFINED);
        MPI_Testsome(4, requests, &index, INTS(0, 0, 0, 0), MPI_STATUSES_IGNORE);
        EQUAL(index, MPI_UNDEFINED);
    }
    MPI_Start(&requests[0]), MPI_Cancel(&requests[0]), assert_cancelled(&requests[0]);
    MPI_Start(&requests[2]), await(&requests[2]);
    FOR(i, 3) MPI_Request_free(&requests[i]);
}

static void *await_cancel(void *request) {
    assert_cancelled(request);
    return NULL;
}

/* The first cancel meets a thread that spins, and the second one that sleeps. */
static void another_thread_cancels(void) {
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_dup, SELF);
    FOR(is_late, 2) {
        MPI_Request request = post(&(int){0}, 1, 0, 0, comm), copy = request;
        pthread_t thread;
        pthread_create(&thread, NULL, await_cancel, &request);
        usleep(is_late ? 100000 : 100);
        MPI_Cancel(&copy), pthread_join(thread, NULL);
    }
    MPI_Comm_free(&comm);
}

static MPI_Comm by_tag;

static void *exchange_on_tag(void *tag) {
    FOR(i, 100) {
        if (rank == 0) send_int(i, 1, (intptr_t)tag, by_tag);
        EQUAL(receive_int(MPI_ANY_SOURCE, (intptr_t)tag, by_tag), i);
        if (rank == 1) send_int(i, 0, (intptr_t)tag, by_tag);
    }
    return NULL;
}

/* The hint counts only if all ranks give it. */
static void tags_have_shards(bool all_promise) {
    MPI_Info info = info_with("mpi_assert_no_any_tag", all_promise || rank == 0 ? "true" : "false");
    by_tag = GET(MPI_Comm, MPI_Comm_dup_with_info, WORLD, info);
    pthread_t threads[3];
    FOR(i, 3) rank == 0 ? (void)pthread_create(&threads[i], NULL, exchange_on_tag, (void *)(intptr_t)i)
                        : (void)exchange_on_tag((void *)(intptr_t)i);
    FOR(i, rank == 0 ? 3 : 0) pthread_join(threads[i], NULL);
    int value = rank;
    MPI_Sendrecv_replace(&value, 1, MPI_INT, !rank, 20 + rank, !rank, all_promise || rank == 0 ? 21 - rank : MPI_ANY_TAG,
                         by_tag, MPI_STATUS_IGNORE);
    EQUAL(value, !rank);
    if (all_promise) FAILS_ON(by_tag, MPI_ERR_TAG, MPI_Probe(0, MPI_ANY_TAG, by_tag, MPI_STATUS_IGNORE));
    MPI_Comm_free(&by_tag), MPI_Info_free(&info);
}

int main(void) {
    start_with(MPI_THREAD_MULTIPLE);
    unexpected.comm = dup_world(), posted.comm = dup_world();
    MPI_Comm cancels = dup_world(), frees = dup_world();
    int freed_room = 0;
    send_until(&unexpected, STREAM / 3);
    post_until(&posted, POSTED);
    MPI_Request never_sent = post(&(int){0}, 1, !rank, 1, cancels), freed = post(&freed_room, 1, !rank, 1, frees);
    MPI_Request never_received = GET(MPI_Request, MPI_Issend, &rank, 1, MPI_INT, !rank, 2, cancels);
    MPI_Request_free(&freed);
    MPI_Barrier(WORLD);

    if (rank == 0) begin_threads(SELF);
    finish_stream(&unexpected);
    post_until(&posted, 2 * POSTED);
    finish_stream(&posted);
    settle(cancels, 0), settle(frees, 0);
    MPI_Cancel(&never_sent), assert_cancelled(&never_sent);
    MPI_Cancel(&never_received), assert_cancelled(&never_received);
    send_int(7, !rank, 1, frees);
    MPI_Comm_disconnect(&frees);
    EQUAL(freed_room, 7);

    FOR(tests, 2) any_wait_moves_all(tests);
    requests_outlive_their_objects();
    a_wait_for_all_fails_midway();
    persistent_requests_move_both_ways();
    if (rank == 0) another_thread_cancels();
    FOR(all_promise, 2) tags_have_shards(all_promise);
    MPI_Comm_free(&unexpected.comm), MPI_Comm_free(&posted.comm), MPI_Comm_free(&cancels);
    MPI_Finalize();
}
