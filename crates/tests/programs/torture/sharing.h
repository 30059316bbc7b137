/* Traffic in which threads share communicators, requests, datatypes and windows. */
#pragma once
#include "rounds.h"

/* Duplicates of the world: a thread's own two, and two that all share. Each second one has
 * `mpi_assert_no_any_tag`. */
enum { OWN, OWN_HINTED, SHARED, SHARED_HINTED, DUPLICATES };

enum { BATCH = 24 };

/* Transfers that one thread has started, for any to complete. */
typedef struct Batch {
    struct Batch *next;
    int starter, count;
    Message messages[BATCH];
    Transfer transfers[2 * BATCH];
    MPI_Request requests[2 * BATCH];
} Batch;

static Batch *batches;
static pthread_mutex_t batches_lock = PTHREAD_MUTEX_INITIALIZER;

static Batch *new_batch(void) {
    Batch *batch = calloc(1, sizeof *batch);
    batch->starter = thread_number;
    return batch;
}

static void add_send(Batch *batch, Message *m, Buffer b, MPI_Comm on) {
    batch->transfers[batch->count] = (Transfer){b, m};
    int mode = own_below(6);
    (mode == 0   ? MPI_Issend
     : mode == 1 ? MPI_Ibsend
                 : MPI_Isend)(ARGS(b), m->to, m->tag, on, batch->requests + batch->count++);
}

static void add_receive(Batch *batch, Message *m, Buffer b, MPI_Comm on) {
    batch->transfers[batch->count] = (Transfer){b, m, .receives = 1};
    MPI_Irecv(ARGS(b), own_below(3) ? m->from : MPI_ANY_SOURCE, m->tag, on, batch->requests + batch->count++);
}

static void complete_batch(Batch *batch) {
    complete_all(batch->count, batch->requests, check_transfer, batch->transfers);
    free(batch);
}

static void leave_batch(Batch *batch) {
    pthread_mutex_lock(&batches_lock);
    batch->next = batches, batches = batch;
    pthread_mutex_unlock(&batches_lock);
}

/* Completes a batch that has been left, if there is one. Other ranks may not have begun a later thread's. */
static int adopt_batch(void) {
    pthread_mutex_lock(&batches_lock);
    Batch **link = &batches;
    while (*link && (*link)->starter > thread_number) link = &(*link)->next;
    Batch *batch = *link;
    if (batch) *link = batch->next;
    pthread_mutex_unlock(&batches_lock);
    if (batch) complete_batch(batch);
    return batch != 0;
}

/* Starts transfers on several duplicates of the world. */
static Batch *spread(const MPI_Comm *comms, int comm_count) {
    Batch *batch = new_batch();
    int count = messages(batch->messages, BATCH, 1);
    for (Message *m = batch->messages; m < batch->messages + count; m++) {
        MPI_Comm on = comms[common_below(comm_count)];
        if (m->from == me) add_send(batch, m, filled(m->len, m->key, 0), on);
        if (m->to == me) add_receive(batch, m, buffer(m->len, 0, 1), on);
        delay();
    }
    return batch;
}

/* Messages to the next rank that are long enough to be copied outside the lock of a communicator that threads
 * share. */
static void copy_together(MPI_Comm on) {
    Batch *batch = new_batch();
    int from = (me + ranks - 1) % ranks;
    for (int i = 0, count = 1 + common_below(BATCH / 2); i < count; i++) {
        long len = KIB + common_below(min(80 * KIB, longest_with_gaps - KIB));
        u64 key = next(&common);
        Message *m = batch->messages + 2 * i;
        m[0] = (Message){me, (me + 1) % ranks, tag_base() + i, len, derive(key, me, 0)};
        m[1] = (Message){from, me, tag_base() + i, len, derive(key, from, 0)};
        int receives_first = own_below(2);
        if (receives_first) add_receive(batch, m + 1, buffer(len, 0, 1), on);
        add_send(batch, m, filled(len, m->key, 0), on);
        if (!receives_first) add_receive(batch, m + 1, buffer(len, 0, 1), on);
        sched_yield();
    }
    complete_batch(batch);
}

/* One rank of a pair waits or tests on one communicator, for what comes only once it has moved a transfer on
 * another. */
static void indirect(const MPI_Comm *comms) {
    MPI_Comm moved = comms[common_below(DUPLICATES)], awaited = comms[common_below(DUPLICATES)];
    int peer = me ^ (1 + common_below(ranks)), waits = (me < peer) == common_below(2), tag = tag_base();
    int sends = waits == common_below(2), flag = 0, way = own_below(4);
    long len = random_size(budget);
    u64 key = next(&common);
    if (peer >= ranks) return;
    Buffer b = sends ? filled(len, key, 0) : buffer(len, 0, 1);
    MPI_Request transfer, signal;
    delay();
    if (sends) MPI_Issend(ARGS(b), peer, tag, moved, &transfer);
    else MPI_Irecv(ARGS(b), peer, tag, moved, &transfer);
    if (waits) {
        if (way == 0) MPI_Probe(peer, tag + 1, awaited, MPI_STATUS_IGNORE);
        if (way == 1)
            for (; MPI_Iprobe(peer, tag + 1, awaited, &flag, MPI_STATUS_IGNORE), !flag;) sched_yield();
        if (way == 2) {
            MPI_Irecv(0, 0, MPI_BYTE, peer, tag + 1, awaited, &signal);
            for (; MPI_Test(&signal, &flag, MPI_STATUS_IGNORE), !flag;) sched_yield();
        } else MPI_Recv(0, 0, MPI_BYTE, peer, tag + 1, awaited, MPI_STATUS_IGNORE);
    }
    MPI_Wait(&transfer, MPI_STATUS_IGNORE);
    if (!waits) MPI_Send(0, 0, MPI_BYTE, peer, tag + 1, awaited);
    verify(&b, len, key, "a transfer that a wait on another communicator has moved");
    drop(&b);
}

/* What the main thread makes, and each thread then uses once. All of it goes from each rank to the next. */
static struct {
    u64 key;
    int to, from;
    MPI_Request unmatched[MOST_THREADS];
    /* Whoever uses it last frees its type, while the transfers go on. */
    Layout layout;
    atomic_int layout_users;
    /* A partition for each thread. */
    long partition_len;
    u8 *partitions[2];
    MPI_Request partitioned[2];
    /* A counter, and then a block for each thread. */
    long block_len;
    Window window;
    atomic_long tickets;
    /* The threads compete for one message from each, whose length tells whose it is. */
    MPI_Comm contested;
    int is_hinted;
    long contested_len;
    atomic_int claims[MOST_THREADS];
} shared;

static void make_shared(MPI_Comm partitioned_on, MPI_Info hint) {
    long most = budget / 4;
    memset(&shared, 0, sizeof shared);
    shared.key = next(&common), shared.to = (me + 1) % ranks, shared.from = (me + ranks - 1) % ranks;
    long len = 1 + random_size(min(most, longest_with_gaps - 1));
    do shared.layout = layout(len, &own, 0);
    while (!shared.layout.how);
    commit(&shared.layout);

    len = shared.partition_len = random_size(most);
    FOR(i, 2) shared.partitions[i] = malloc(threads * len + 1);
    MPI_Psend_init(shared.partitions[0], threads, len, MPI_BYTE, shared.to, 0, partitioned_on, MPI_INFO_NULL,
                   shared.partitioned);
    MPI_Precv_init(shared.partitions[1], threads, len, MPI_BYTE, shared.from, 0, partitioned_on,
                   MPI_INFO_NULL, shared.partitioned + 1);
    MPI_Startall(2, shared.partitioned);

    shared.block_len = random_size(most);
    shared.window = window(sizeof(long) + threads * shared.block_len);
    copy_locked(&shared.window, shared.window.p, &(long){0}, sizeof(long));
    shared.is_hinted = common_below(2), shared.contested_len = random_size(most);
    duplicate(comm, shared.is_hinted ? hint : MPI_INFO_NULL, &shared.contested);
    MPI_Barrier(comm);
    MPI_Win_lock_all(0, shared.window.win);
}

static u64 shared_key(int sender, int thread) { return derive(shared.key, sender, thread); }

/* The first message of a thread on its own communicator. */
static Message first_message(int from, int to) {
    u64 key = shared_key(from, thread_number), state = key;
    return (Message){from, to, tag_base() + TAGS - 2, size_from(&state, budget / 4), key};
}

/* Posts wildcard receives before a thread starts: one for its first message, and one that it will cancel. */
static void post_early(MPI_Comm on) {
    Batch *batch = new_batch();
    Message *m = batch->messages;
    *m = first_message(shared.from, me);
    Transfer *t = batch->transfers + batch->count++;
    *t = (Transfer){buffer(m->len, 0, 1), m, .receives = 1};
    int any_tag = own_below(2);
    MPI_Irecv(ARGS(t->b), any_tag ? m->from : MPI_ANY_SOURCE, any_tag ? MPI_ANY_TAG : m->tag, on,
              batch->requests);
    MPI_Irecv(0, 0, MPI_BYTE, MPI_ANY_SOURCE, m->tag + 1, on, shared.unmatched + thread_number);
    leave_batch(batch);
}

static void answer_early(MPI_Comm on) {
    Batch *batch = new_batch();
    Message *m = batch->messages;
    *m = first_message(me, shared.to);
    add_send(batch, m, filled(m->len, m->key, 0), on);
    leave_batch(batch);
    cancel_unmatched(shared.unmatched + thread_number);
}

static Buffer in_shared_layout(void) {
    Buffer b = buffer(shared.layout.span, 1, 1);
    b.l = shared.layout;
    return b;
}

static void use_shared_type(MPI_Comm on) {
    Batch *batch = new_batch();
    Message *m = batch->messages;
    long len = shared.layout.bytes;
    m[0] = (Message){me, shared.to, tag_base(), len, shared_key(me, thread_number)};
    m[1] = (Message){shared.from, me, tag_base(), len, shared_key(shared.from, thread_number)};
    Buffer out = in_shared_layout(), in = in_shared_layout();
    lay_out(&out.l, out.p, len, m->key), upload(&out);
    MPI_Type_dup(shared.layout.type, &in.l.type);
    add_send(batch, m, out, on), add_receive(batch, m + 1, in, on);
    batch->transfers[0].b.l.type = MPI_BYTE;
    if (++shared.layout_users == threads) free_type(&shared.layout);
    leave_batch(batch);
}

static void check_partition(int number) {
    long len = shared.partition_len;
    u8 *want = malloc(len + 1);
    pattern(want, len, shared_key(shared.from, number));
    require_equal(shared.partitions[1] + number * len, want, len, "a partition");
    free(want);
}

static void use_shared_partitions(void) {
    long len = shared.partition_len;
    int number = own_below(threads), has_arrived;
    pattern(shared.partitions[0] + thread_number * len, len, shared_key(me, thread_number));
    MPI_Pready(thread_number, shared.partitioned[0]);
    delay();
    MPI_Parrived(shared.partitioned[1], number, &has_arrived);
    if (has_arrived) check_partition(number);
}

static void use_shared_window(void) {
    long len = shared.block_len, ticket;
    u64 key = shared_key(me, thread_number);
    MPI_Win win = shared.window.win;
    MPI_Aint block = shared.window.base[shared.to] + sizeof(long) + thread_number * len;
    Buffer out = filled(len, key, 0), in = buffer(len, 0, 1);
    MPI_Put(ARGS(out), shared.to, block, len, MPI_BYTE, win);
    MPI_Fetch_and_op(&(long){1}, &ticket, MPI_LONG, 0, shared.window.base[0], MPI_SUM, win);
    MPI_Win_flush_all(win);
    shared.tickets += ticket;
    drop(&out);
    MPI_Get(ARGS(in), shared.to, block, len, MPI_BYTE, win);
    MPI_Win_flush_local(shared.to, win);
    verify(&in, len, key, "a block of a window that threads share");
    drop(&in);
}

/* It must be a thread's last wait, since the message that it would get may go to another. */
static void compete(void) {
    Batch *batch = new_batch();
    Message *m = batch->messages;
    *m = (Message){me, shared.to, shared.is_hinted ? 0 : thread_number, shared.contested_len + thread_number,
                   shared_key(me, thread_number)};
    add_send(batch, m, filled(m->len, m->key, 0), shared.contested);
    Buffer in = buffer(shared.contested_len + threads, 0, 1);
    int source = own_below(2) ? shared.from : MPI_ANY_SOURCE, tag = shared.is_hinted ? 0 : MPI_ANY_TAG, len;
    MPI_Status status;
    MPI_Message found;
    if (own_below(2)) MPI_Recv(ARGS(in), source, tag, shared.contested, &status);
    else MPI_Mprobe(source, tag, shared.contested, &found, &status), MPI_Mrecv(ARGS(in), &found, &status);
    MPI_Get_count(&status, MPI_BYTE, &len);
    long sender = len - shared.contested_len;
    if (sender < 0 || sender >= threads || shared.claims[sender]++)
        fail("a message of %d bytes is one too many", len);
    expect(&status, shared.from, shared.is_hinted ? 0 : sender, len);
    verify(&in, len, shared_key(shared.from, sender), "a message that threads compete for");
    drop(&in);
    /* Only the main thread may wait for it. */
    batch->starter = threads;
    leave_batch(batch);
}

static void free_shared(void) {
    MPI_Comm_free(&shared.contested);
    MPI_Status statuses[2];
    MPI_Waitall(2, shared.partitioned, statuses);
    FOR(i, threads) check_partition(i);
    FOR(i, 2) MPI_Request_free(shared.partitioned + i), free(shared.partitions[i]);
    MPI_Win_unlock_all(shared.window.win);
    long sum = shared.tickets, all = (long)ranks * threads;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_LONG, MPI_SUM, comm);
    if (sum != all * (all - 1) / 2)
        fail("the %ld tickets of a window that threads share add up to %ld", all, sum);
    free_window(&shared.window);
}
