/* Threads make collectives on their own communicators, which move to shards meanwhile. The last rank has one thread. Every
 * form gives the bits that it gave before there were threads.
 * Ranks: 1 2 4 */
#include "check.h"

enum { THREADS = 3, TURNS = 24, LONG = 20000 };

static const int LENGTHS[] = {1, 700, LONG};
static double operands[LONG], sums[LENGTH(LENGTHS)][LONG];
static MPI_Op user_sum;
static MPI_Datatype every_other;

typedef struct {
    MPI_Comm ring;
    MPI_Request persistent, early;
    double sum[LONG], early_sum[LONG];
} Work;

static void add(void *in, void *inout, int *len, MPI_Datatype *type) {
    (void)type;
    FOR(i, *len) ((int *)inout)[i] += ((int *)in)[i];
}

static void reduce(Work *work, int turn) {
    int which = turn % LENGTH(LENGTHS), count = LENGTHS[which], ranks = 0;
    MPI_Allreduce(operands, work->sum, count, MPI_DOUBLE, MPI_SUM, work->ring);
    CHECK(!memcmp(work->sum, sums[which], count * sizeof(double)));

    memset(work->sum, 0, sizeof work->sum);
    MPI_Start(&work->persistent);
    MPI_Request request = GET(MPI_Request, MPI_Iallreduce, INTS(1), &ranks, 1, MPI_INT, turn % 4 ? MPI_SUM : user_sum, work->ring);
    /* A wait for both takes them out of the shard, if one is not in it. */
    if (turn % 2) await(&request), await(&work->persistent);
    else MPI_Waitall(2, (MPI_Request[]){request, work->persistent}, MPI_STATUSES_IGNORE);
    EQUAL(ranks, size);
    CHECK(!memcmp(work->sum, sums[1], LENGTHS[1] * sizeof(double)));
}

static void move(MPI_Comm ring, int turn) {
    int root = turn % size, spread[4] = {rank, -1, rank + turn, -1}, around[2];
    MPI_Bcast(spread, 1, every_other, root, ring);
    HOLDS(spread, root, -1, root + turn, -1);

    int *all = sequence(size, -size), *places = sequence(size, 0), *ones = sequence(size, 0);
    FOR(i, size) ones[i] = 1;
    MPI_Gatherv(INTS(rank + turn), 1, MPI_INT, all, ones, places, MPI_INT, root, ring);
    if (rank == root) IS_SEQUENCE(all, size, turn);
    free(all), free(places), free(ones);

    MPI_Neighbor_allgather(INTS(rank + turn), 1, MPI_INT, around, 1, MPI_INT, ring);
    HOLDS(around, previous_rank() + turn, next_rank() + turn);
    MPI_Barrier(ring);
}

static void *work_on(void *argument) {
    Work *work = argument;
    FOR(turn, TURNS) reduce(work, turn), move(work->ring, turn);
    await(&work->early);
    CHECK(!memcmp(work->early_sum, sums[2], sizeof sums[2]));
    return NULL;
}

static void add_pairs(void *in, void *inout, int *len, MPI_Datatype *type) {
    add(in, inout, &(int){*len * GET(int, MPI_Type_size, *type) / (int)sizeof(int)}, type);
}

/* A user's operation can still ask about a datatype that has been freed since the reduction began. */
static void outlive_handles(MPI_Comm ring) {
    FOR(turn, 4) {
        int sums[2];
        MPI_Datatype pair = committed(GET(MPI_Datatype, MPI_Type_contiguous, 2, MPI_INT));
        MPI_Op op = GET(MPI_Op, MPI_Op_create, add_pairs, true);
        if (rank > 0) receive_int(rank - 1, 0, WORLD);
        int mine[] = {1, turn};
        MPI_Request request = GET(MPI_Request, MPI_Iallreduce, mine, sums, 1, pair, op, ring);
        MPI_Type_free(&pair), MPI_Op_free(&op);
        if (rank < size - 1) send_int(0, rank + 1, 0, WORLD);
        await(&request);
        HOLDS(sums, size, size * turn);
    }
}

/* The errors of a call in a shard are those of the general path. */
static void fail(MPI_Comm ring) {
    MPI_Comm_set_errhandler(ring, MPI_ERRORS_RETURN);
    int pair[2] = {0}, *all = sequence(size, 0);
    FOR(turn, 4) {
        EQUAL(MPI_Bcast(pair, 1, MPI_INT, size, ring), MPI_ERR_ROOT);
        EQUAL(MPI_Allreduce(MPI_IN_PLACE, pair, 1, MPI_FLOAT, MPI_BXOR, ring), MPI_ERR_OP);
        EQUAL(MPI_Allreduce(MPI_IN_PLACE, pair, 1, MPI_DATATYPE_NULL, MPI_SUM, ring), MPI_ERR_TYPE);
        EQUAL(MPI_Gather(pair, 2, MPI_INT, all, 1, MPI_INT, 0, ring), rank ? MPI_SUCCESS : MPI_ERR_TRUNCATE);
        EQUAL(sum_over(ring, 1), size);
    }
    free(all);
}

int main(void) {
    start_with(MPI_THREAD_MULTIPLE);
    MPI_Op_create(add, true, &user_sum);
    every_other = committed(GET(MPI_Datatype, MPI_Type_vector, 2, 1, 2, MPI_INT));
    FOR(i, LONG) operands[i] = 1.0 / (3 + i + 7 * rank) * (rank % 2 ? -1e3 : 1);
    FOR(i, LENGTH(LENGTHS)) MPI_Allreduce(operands, sums[i], LENGTHS[i], MPI_DOUBLE, MPI_SUM, WORLD);

    static Work works[THREADS];
    for (Work *it = works; it < works + THREADS; it++) {
        MPI_Cart_create(WORLD, 1, &size, INTS(true), false, &it->ring);
        MPI_Allreduce_init(operands, it->sum, LENGTHS[1], MPI_DOUBLE, MPI_SUM, it->ring, MPI_INFO_NULL, &it->persistent);
    }
    /* These are under way when the shards open. */
    FOR(i, THREADS) MPI_Iallreduce(operands, works[i].early_sum, LONG, MPI_DOUBLE, MPI_SUM, works[i].ring, &works[i].early);

    pthread_t threads[THREADS];
    if (rank > 0 && rank == size - 1) {
        FOR(i, THREADS) work_on(works + i);
    } else {
        FOR(i, THREADS) pthread_create(threads + i, NULL, work_on, works + i);
        FOR(i, THREADS) pthread_join(threads[i], NULL);
    }
    outlive_handles(works[0].ring), fail(works[0].ring);

    /* A request outlives its communicator's handle. */
    MPI_Request last = GET(MPI_Request, MPI_Ibarrier, works[1].ring);
    FOR(i, THREADS) MPI_Request_free(&works[i].persistent), MPI_Comm_free(&works[i].ring);
    await(&last);
    MPI_Op_free(&user_sum), MPI_Type_free(&every_other);
    return MPI_Finalize();
}
