/* The threads of one or two ranks call MPI at once. A case's argument is the number of threads in each rank,
 * and its figure is the time for each message, reduction or access of all threads together. */
#define BUFFER_BYTES (4 * KIB)
#include "harness.h"
#include <pthread.h>

enum { WINDOW = 64, LONG_WINDOW = 16 };

/* One thread of each rank, and what they send each other. */
struct Pair {
    pthread_t thread;
    MPI_Comm comm;
    int tag, window;
    long count, steps;
    double *data;
    MPI_Datatype type;
    MPI_Win win;
};

static struct Pair *pairs;
static long pair_count;
static void *(*body)(void *);

/* In each step rank 0 sends a window of messages, and rank 1 answers with an empty one. */
static void *stream(void *argument) {
    const struct Pair pair = *(struct Pair *)argument;
    MPI_Request requests[WINDOW];
    for (long step = 0; step < pair.steps; step++) {
        double *message = pair.data, value = step + pair.tag;
        for (int i = 0; i < pair.window; i++) {
            message = pair.data + i * pair.count;
            if (rank == 0) message[0] = message[pair.count - 1] = value;
            if (rank == 0) MPI_Isend(message, pair.count, MPI_DOUBLE, 1, pair.tag, pair.comm, &requests[i]);
            else MPI_Irecv(message, pair.count, MPI_DOUBLE, 0, pair.tag, pair.comm, &requests[i]);
        }
        MPI_Waitall(pair.window, requests, MPI_STATUSES_IGNORE);
        expect(message[0] == value && message[pair.count - 1] == value);
        if (rank == 0) MPI_Recv(NULL, 0, MPI_BYTE, 1, pair.tag, pair.comm, MPI_STATUS_IGNORE);
        else MPI_Send(NULL, 0, MPI_BYTE, 0, pair.tag, pair.comm);
    }
    return NULL;
}

/* In each step a thread sends a window of messages to its own rank. */
static void *loop_back(void *argument) {
    const struct Pair pair = *(struct Pair *)argument;
    MPI_Request requests[2 * WINDOW];
    double sent[WINDOW];
    for (long step = 0; step < pair.steps; step++) {
        for (int i = 0; i < WINDOW; i++) {
            sent[i] = step + i;
            MPI_Irecv(pair.data + i, 1, MPI_DOUBLE, rank, pair.tag, pair.comm, &requests[2 * i]);
            MPI_Isend(sent + i, 1, MPI_DOUBLE, rank, pair.tag, pair.comm, &requests[2 * i + 1]);
        }
        MPI_Waitall(2 * WINDOW, requests, MPI_STATUSES_IGNORE);
        expect(!memcmp(pair.data, sent, sizeof sent));
    }
    return NULL;
}

/* The same for one long message, whose data has the pair's type on both sides. */
static void *copy_back(void *argument) {
    const struct Pair pair = *(struct Pair *)argument;
    double *sent = pair.data, *got = pair.data + pair.count;
    for (long step = 0; step < pair.steps; step++) {
        MPI_Request request;
        sent[0] = step;
        MPI_Irecv(got, 1, pair.type, rank, pair.tag, pair.comm, &request);
        MPI_Send(sent, 1, pair.type, rank, pair.tag, pair.comm);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        expect(got[0] == step);
    }
    return NULL;
}

static void *buffer_back(void *argument) {
    const struct Pair pair = *(struct Pair *)argument;
    for (long step = 0; step < pair.steps; step++) {
        for (int i = 0; i < WINDOW; i++) MPI_Bsend(&(double){step}, 1, MPI_DOUBLE, rank, pair.tag, pair.comm);
        for (int i = 0; i < WINDOW; i++)
            MPI_Recv(pair.data + i, 1, MPI_DOUBLE, rank, pair.tag, pair.comm, MPI_STATUS_IGNORE);
        expect(pair.data[WINDOW - 1] == step);
    }
    return NULL;
}

static MPI_Op user_sum;

static void add(void *in, void *inout, int *count, MPI_Datatype *type) {
    (void)type;
    for (int i = 0; i < *count; i++) ((double *)inout)[i] += ((double *)in)[i];
}

/* A step is a window of reductions, so that its threads need not run at the same moment. */
static void *reduce(void *argument) {
    const struct Pair pair = *(struct Pair *)argument;
    MPI_Request requests[WINDOW];
    for (long step = 0; step < pair.steps; step++) {
        for (int i = 0; i < WINDOW; i++) {
            pair.data[i] = step;
            MPI_Iallreduce(MPI_IN_PLACE, pair.data + i, 1, MPI_DOUBLE, user_sum, pair.comm, &requests[i]);
        }
        MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
        expect(pair.data[WINDOW - 1] == size * step);
    }
    return NULL;
}

/* In each step a thread puts a window of values into the other rank's memory. */
static void *put(void *argument) {
    const struct Pair pair = *(struct Pair *)argument;
    for (long step = 0; step < pair.steps; step++) {
        double value = step;
        MPI_Win_fence(0, pair.win);
        for (int i = 0; i < WINDOW; i++) MPI_Put(&value, 1, MPI_DOUBLE, !rank, i, 1, MPI_DOUBLE, pair.win);
        MPI_Win_fence(0, pair.win);
        expect(pair.data[WINDOW - 1] == value);
    }
    return NULL;
}

static double time_threads(const struct Case *c, long threads, long steps) {
    (void)c, threads = pair_count;
    double start = now();
    for (int i = 0; i < threads; i++) {
        pairs[i].steps = steps;
        expect(pthread_create(&pairs[i].thread, NULL, body, &pairs[i]) == 0);
    }
    for (int i = 0; i < threads; i++) pthread_join(pairs[i].thread, NULL);
    return slowest(now() - start) / threads;
}

/* It frees the previous case's. */
static void make_pairs(long threads, int has_own_comm, int window, long bytes) {
    for (int i = 0; i < pair_count; i++) {
        if (pairs[i].win != MPI_WIN_NULL) MPI_Win_free(&pairs[i].win);
        if (pairs[i].type != MPI_DOUBLE) MPI_Type_free(&pairs[i].type);
        free(pairs[i].data);
        if (pairs[i].comm != WORLD) MPI_Comm_free(&pairs[i].comm);
    }
    effort = (struct Effort){.batches = 5, .steps = 4, .seconds = 0.03 / threads};
    pairs = realloc(pairs, threads * sizeof *pairs), pair_count = threads, body = stream;
    for (int i = 0; i < threads; i++) {
        pairs[i] = (struct Pair){.comm = WORLD, .tag = i, .window = window, .count = bytes / 8};
        pairs[i].type = MPI_DOUBLE, pairs[i].win = MPI_WIN_NULL;
        pairs[i].data = memset(aligned_alloc(128, (window * bytes + 127) / 128 * 128), 0, window * bytes);
        if (has_own_comm) MPI_Comm_dup(WORLD, &pairs[i].comm);
    }
}

static void pingpong(long threads) { make_pairs(threads, 1, 1, 8); }

static void short_stream(long threads) { make_pairs(threads, 1, WINDOW, 8); }

static void long_stream(long threads) { make_pairs(threads, 1, LONG_WINDOW, 64 * KIB); }

static void one_comm(long threads) { make_pairs(threads, 0, WINDOW, 8); }

static void to_self(long threads) { short_stream(threads), body = loop_back; }

/* Messages on the world, with one double in every `stride`. */
static void share_comm(long threads, int stride, long bytes) {
    make_pairs(threads, 0, 2, stride * bytes), body = copy_back;
    for (int i = 0; i < threads; i++) {
        MPI_Type_vector(bytes / 8, 1, stride, MPI_DOUBLE, &pairs[i].type);
        MPI_Type_commit(&pairs[i].type);
    }
}

static void copies(long threads) { share_comm(threads, 1, 32 * KIB); }

static void long_copies(long threads) { share_comm(threads, 1, 256 * KIB); }

static void vectors(long threads) { share_comm(threads, 2, 32 * KIB); }

static void buffered(long threads) {
    static char buffer[MIB];
    static int is_attached;
    if (!is_attached++) MPI_Buffer_attach(buffer, sizeof buffer);
    short_stream(threads), body = buffer_back;
}

static void user_op(long threads) {
    static int has_op;
    if (!has_op++) MPI_Op_create(add, 1, &user_sum);
    short_stream(threads), body = reduce;
}

static void created_window(long threads) {
    make_pairs(threads, 0, WINDOW, 8), body = put;
    for (int i = 0; i < threads; i++)
        MPI_Win_create(pairs[i].data, WINDOW * 8, 8, MPI_INFO_NULL, WORLD, &pairs[i].win);
}

#define WITH_ONE_THREAD(prepare) \
    static void prepare##_alone(long threads) { (void)threads, prepare(1); }
WITH_ONE_THREAD(to_self)
WITH_ONE_THREAD(copies)
WITH_ONE_THREAD(long_copies)
WITH_ONE_THREAD(vectors)
WITH_ONE_THREAD(buffered)
WITH_ONE_THREAD(user_op)
WITH_ONE_THREAD(created_window)

static const struct Case CASES[] = {
    {"threads-pingpong-8B", 2, NULL, 4, 1, pingpong, .threaded = 1, time_threads},
    {"threads-stream-8B", 2, NULL, 4, WINDOW, short_stream, .threaded = 1, time_threads},
    {"threads-stream-64KiB", 2, NULL, 4, LONG_WINDOW, long_stream, .threaded = 1, time_threads},
    {"threads-one-comm-8B", 2, NULL, 4, WINDOW, one_comm, .threaded = 1, time_threads},
    {"threads-self-8B", 1, NULL, 2, WINDOW, to_self, .threaded = 1, time_threads},
    {"threads-self-one-thread-8B", 1, NULL, 1, WINDOW, to_self_alone, .threaded = 1, time_threads},
    {"threads-self-one-comm-32KiB", 1, NULL, 2, 1, copies, .threaded = 1, time_threads},
    {"threads-self-one-thread-32KiB", 1, NULL, 1, 1, copies_alone, .threaded = 1, time_threads},
    {"threads-self-one-comm-256KiB", 1, NULL, 2, 1, long_copies, .threaded = 1, time_threads},
    {"threads-self-one-thread-256KiB", 1, NULL, 1, 1, long_copies_alone, .threaded = 1, time_threads},
    {"threads-self-one-comm-vector", 1, NULL, 2, 1, vectors, .threaded = 1, time_threads},
    {"threads-self-one-thread-vector", 1, NULL, 1, 1, vectors_alone, .threaded = 1, time_threads},
    {"threads-self-bsend", 1, NULL, 2, WINDOW, buffered, .threaded = 1, time_threads},
    {"threads-self-one-thread-bsend", 1, NULL, 1, WINDOW, buffered_alone, .threaded = 1, time_threads},
    {"threads-user-op", 2, NULL, 2, WINDOW, user_op, .threaded = 1, time_threads},
    {"threads-one-thread-user-op", 2, NULL, 1, WINDOW, user_op_alone, .threaded = 1, time_threads},
    {"threads-created-window", 2, NULL, 2, WINDOW, created_window, .threaded = 1, time_threads},
    {"threads-one-thread-created-window", 2, NULL, 1, WINDOW, created_window_alone, .threaded = 1,
     time_threads},
};

int main(int argc, char **argv) { return run(CASES, LENGTH(CASES), argc, argv); }
