/* Steps whose argument is a number of items, for growth.py to divide their time by.
 * In `ranks-*` the items are the job's ranks, and in `pairs-*` its pairs of ranks. */
#define BUFFER_BYTES (256 * KIB)
#include "steps.h"

enum { MOST = 10000 };

static MPI_Request requests[MOST];
static MPI_Status statuses[MOST];
static MPI_Comm comms[MOST];
static int indices[MOST];

static void post_receives(long n, int source) {
    for (int i = 0; i < n; i++) MPI_Irecv(in + i, 1, MPI_DOUBLE, source, i, WORLD, &requests[i]);
}

static void send_tag(int to, int tag) { MPI_Send(&(double){stamp + tag}, 1, MPI_DOUBLE, to, tag, WORLD); }

static void match_posted(long n, int source) {
    ++stamp;
    if (rank == 1) post_receives(n, source);
    MPI_Barrier(WORLD);
    for (int i = n - 1; rank == 0 && i >= 0; i--) send_tag(1, i);
    if (rank == 0) return;
    MPI_Waitall(n, requests, MPI_STATUSES_IGNORE);
    expect(in[0] == stamp && in[n - 1] == stamp + n - 1);
}

static void posted(long n) { match_posted(n, 0); }

static void posted_wildcard(long n) { match_posted(n, MPI_ANY_SOURCE); }

static void match_unexpected(long n, int source) {
    ++stamp;
    for (int i = 0; rank == 0 && i < n; i++) send_tag(1, i);
    for (int i = n - 1; rank == 1 && i >= 0; i--) {
        MPI_Recv(in, 1, MPI_DOUBLE, source, i, WORLD, MPI_STATUS_IGNORE);
        expect(in[0] == stamp + i);
    }
    MPI_Barrier(WORLD);
}

static void unexpected(long n) { match_unexpected(n, 0); }

static void unexpected_wildcard(long n) { match_unexpected(n, MPI_ANY_SOURCE); }

/* Nothing matches these requests, so each cancellation must succeed. */
static void cancel_all(long n, int newest_first) {
    for (int i = 0; i < n; i++) MPI_Cancel(&requests[newest_first ? n - 1 - i : i]);
    MPI_Waitall(n, requests, statuses);
    for (int i = 0, cancelled; i < n; i++) {
        MPI_Test_cancelled(&statuses[i], &cancelled);
        expect(cancelled);
    }
}

static void cancel_receives(long n, int newest_first) {
    post_receives(n, 0);
    cancel_all(n, newest_first);
}

static void cancel_sends(long n, int newest_first) {
    for (int i = 0; rank == 0 && i < n; i++) MPI_Issend(out, 1, MPI_DOUBLE, 1, i, WORLD, &requests[i]);
    if (rank == 0) cancel_all(n, newest_first);
    MPI_Barrier(WORLD);
}

static void cancel_oldest_receives(long n) { cancel_receives(n, 0); }

static void cancel_newest_receives(long n) { cancel_receives(n, 1); }

static void cancel_oldest_sends(long n) { cancel_sends(n, 0); }

static void cancel_newest_sends(long n) { cancel_sends(n, 1); }

/* Ten calls, each of which must look through the requests because only the last is complete. */
static void waitany(long n) {
    ++stamp;
    post_receives(n, 0);
    for (int i = n - 1, index; i >= 0; i--) {
        send_tag(0, i);
        if (i < n - 10) continue;
        MPI_Waitany(n, requests, &index, MPI_STATUS_IGNORE);
        expect(index == i && in[i] == stamp + i);
    }
    MPI_Waitall(n, requests, MPI_STATUSES_IGNORE);
}

/* The requests complete in ten batches. */
static void testsome(long n) {
    ++stamp;
    post_receives(n, 0);
    for (int sent = 0, done = 0, more; done < n; done += more) {
        for (int i = 0; i <= n / 10 && sent < n; i++) send_tag(0, sent++);
        MPI_Testsome(n, requests, &more, indices, MPI_STATUSES_IGNORE);
    }
    expect(in[n - 1] == stamp + n - 1);
}

static void duplicate(long n) {
    for (int i = 0; i < n; i++) MPI_Comm_dup(WORLD, &comms[i]);
}

static void release(long n) {
    for (int i = 0; i < n; i++) MPI_Comm_free(&comms[i]);
}

static void comms_dup(long n) {
    duplicate(n);
    release(n);
}

static void comms_split(long n) {
    for (int i = 0; i < n; i++) MPI_Comm_split(WORLD, 0, -rank, &comms[i]);
    release(n);
}

static void comms_message(long n) {
    ++stamp;
    for (int i = 0; i < n; i++) MPI_Irecv(in + i, 1, MPI_DOUBLE, 1 - rank, 0, comms[i], &requests[i]);
    for (int i = n - 1; i >= 0; i--) MPI_Send(&stamp, 1, MPI_DOUBLE, 1 - rank, 0, comms[i]);
    MPI_Waitall(n, requests, MPI_STATUSES_IGNORE);
    expect(in[0] == stamp && in[n - 1] == stamp);
}

static void comms_allreduce(long n) {
    ++stamp;
    for (int i = 0; i < n; i++) MPI_Allreduce(&stamp, in + i, 1, MPI_DOUBLE, MPI_SUM, comms[i]);
    expect(in[n - 1] == stamp * size);
}

static void make_indexed(long n) {
    for (int i = 0; i < n; i++) indices[i] = 3 * i + (i % 7 == 1);
    MPI_Type_create_indexed_block(n, 1, indices, MPI_DOUBLE, &layout);
}

static void make_struct(long n) {
    static MPI_Aint offsets[MOST];
    static MPI_Datatype fields[MOST];
    for (int i = 0; i < n; i++) {
        indices[i] = 1 + i % 2;
        offsets[i] = 24 * i;
        fields[i] = i % 3 ? MPI_DOUBLE : MPI_INT;
    }
    MPI_Type_create_struct(n, indices, offsets, fields, &layout);
}

static void commit_and_free(void) {
    MPI_Type_commit(&layout);
    MPI_Type_free(&layout);
}

static void commit_indexed(long n) { make_indexed(n), commit_and_free(); }

static void commit_struct(long n) { make_struct(n), commit_and_free(); }

static void send_indexed(long n) { round_trip(1, layout, indices[n - 1]); }

static void split(long unused) {
    (void)unused;
    comms_split(1);
}

static void allreduce_one(long unused) {
    (void)unused;
    allreduce(8);
}

static void alltoall_one(long unused) {
    (void)unused;
    alltoall(8);
}

static const struct Case CASES[] = {
    {"queue-posted", 2, posted, MOST, 1},
    {"queue-posted-wildcard", 2, posted_wildcard, MOST, 1},
    {"queue-unexpected", 2, unexpected, MOST, 1},
    {"queue-unexpected-wildcard", 2, unexpected_wildcard, MOST, 1},
    {"cancel-receives-oldest", 1, cancel_oldest_receives, MOST, 1},
    {"cancel-receives-newest", 1, cancel_newest_receives, MOST, 1},
    {"cancel-sends-oldest", 2, cancel_oldest_sends, MOST, 1},
    {"cancel-sends-newest", 2, cancel_newest_sends, MOST, 1},
    {"complete-waitany", 1, waitany, MOST, 1},
    {"complete-testsome", 1, testsome, MOST, 1},
    {"comms-dup", 2, comms_dup, MOST, 1},
    {"comms-split", 2, comms_split, MOST, 1},
    {"comms-message", 2, comms_message, MOST, 1, duplicate},
    {"comms-allreduce", 2, comms_allreduce, MOST, 1, duplicate},
    {"type-commit-indexed", 1, commit_indexed, MOST, 1},
    {"type-commit-struct", 1, commit_struct, MOST, 1},
    {"type-send-indexed", 2, send_indexed, MOST, 1, make_indexed},
    {"ranks-barrier", 8, barrier, 0, 1},
    {"ranks-allreduce", 8, allreduce_one, 0, 1},
    {"ranks-split", 8, split, 0, 1},
    {"pairs-alltoall", 8, alltoall_one, 0, 1},
};

int main(int argc, char **argv) { return run(CASES, LENGTH(CASES), argc, argv); }
