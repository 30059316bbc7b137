/* Every communication call and its twin, on short and long data.
 * Ranks: alone 2 3
 */
#include "window.h"

static void blocking(bool large, int count) {
    int to = next_rank(), *data = sequence(count, 100 * rank), *back = sequence(count, -count);
    MPI_Aint disp = at(to, 1);
    MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    EITHER(large, MPI_Put, data, count, MPI_INT, to, disp, count, MPI_INT, win);
    MPI_Win_fence(0, win);
    IS_SEQUENCE(local + 1, count, 100 * previous_rank());
    EQUAL(local[0] | local[count + 1], 0);
    EITHER(large, MPI_Get, back, count, MPI_INT, to, disp, count, MPI_INT, win);
    MPI_Win_fence(0, win);
    IS_SEQUENCE(back, count, 100 * rank);
    EITHER(large, MPI_Accumulate, data, count, MPI_INT, to, disp, count, MPI_INT, MPI_SUM, win);
    EITHER(large, MPI_Get_accumulate, data, count, MPI_INT, back, count, MPI_INT, to, disp, count, MPI_INT,
           MPI_SUM, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    FOR(i, count) EQUAL(back[i], 2 * data[i]);
    FOR(i, count) EQUAL(local[1 + i], 3 * (100 * previous_rank() + i));
    free(data), free(back);
}

static void with_requests(bool large, int count) {
    int to = next_rank(), *data = sequence(count, 7), *back = sequence(count, -count);
    MPI_Aint disp = at(to, 1);
    MPI_Request request;
    MPI_Barrier(WORLD);
    MPI_Win_lock_all(0, win);
    EITHER(large, MPI_Rput, data, count, MPI_INT, to, disp, count, MPI_INT, win, &request);
    await(&request);
    FOR(i, count) data[i] = 5;
    MPI_Win_flush(to, win);
    EITHER(large, MPI_Rget, back, count, MPI_INT, to, disp, count, MPI_INT, win, &request);
    while (!is_done(&request)) {
    }
    IS_SEQUENCE(back, count, 7);
    EITHER(large, MPI_Raccumulate, data, count, MPI_INT, to, disp, count, MPI_INT, MPI_SUM, win, &request);
    await(&request);
    EITHER(large, MPI_Rget_accumulate, data, count, MPI_INT, back, count, MPI_INT, to, disp, count, MPI_INT,
           MPI_REPLACE, win, &request);
    await(&request);
    IS_SEQUENCE(back, count, 12);
    MPI_Get_accumulate(NULL, -1, MPI_DATATYPE_NULL, back, count, MPI_INT, to, disp, count, MPI_INT, MPI_NO_OP,
                       win);
    MPI_Win_flush_local(to, win);
    FOR(i, count) EQUAL(back[i], 5);
    MPI_Win_unlock_all(win);
    free(data), free(back);
}

/* Long puts, and then long gets, are under way together. */
static void convoys(void) {
    enum { PARTS = 8, PART = 20000 };
    int to = next_rank(), *data = sequence(PARTS * PART, 1), *back = sequence(PARTS * PART, 0);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, to, 0, win);
    FOR(i, PARTS) MPI_Put(data + i * PART, PART, MPI_INT, to, at(to, i * PART), PART, MPI_INT, win);
    MPI_Win_flush(to, win);
    FOR(i, PARTS) MPI_Get(back + i * PART, PART, MPI_INT, to, at(to, i * PART), PART, MPI_INT, win);
    MPI_Win_unlock(to, win);
    IS_SEQUENCE(back, PARTS * PART, 1);
    free(data), free(back);
}

/* So many blocks, so irregular, that the type's description is long too. */
static void scattered(void) {
    enum { BLOCKS = 3000 };
    int to = next_rank(), *places = sequence(BLOCKS, 0), *data = sequence(2 * BLOCKS, 0);
    FOR(i, BLOCKS) places[i] = 4 * i + i * i % 7 % 3;
    MPI_Datatype target =
        committed(GET(MPI_Datatype, MPI_Type_create_indexed_block, BLOCKS, 1, places, MPI_INT));
    MPI_Datatype evens = committed(GET(MPI_Datatype, MPI_Type_vector, BLOCKS, 1, 2, MPI_INT));
    MPI_Win_fence(0, win);
    MPI_Put(data, 1, evens, to, at(to, 0), 1, target, win);
    MPI_Win_fence(0, win);
    MPI_Accumulate(data + 1, 1, evens, to, at(to, 0), 1, target, MPI_SUM, win);
    MPI_Win_fence(0, win);
    MPI_Get(data, 1, evens, to, at(to, 0), 1, target, win);
    MPI_Type_free(&target), MPI_Type_free(&evens);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    FOR(i, BLOCKS) HOLDS(data + 2 * i, 4 * i + 1, 2 * i + 1);
    FOR(i, 4 * BLOCKS) EQUAL(local[i], i == places[i / 4] ? i / 4 * 4 + 1 : 0);
    free(places), free(data);
}

static void padded_pairs(void) {
    enum { PAIRS = 1000 };
    struct Pair {
        double value;
        int index, padding;
    } pairs[PAIRS], *best = (void *)local;
    FOR(i, PAIRS)
        pairs[i] = (struct Pair){1 + (i + rank) % size, rank, -1}, best[i] = (struct Pair){0, 0, 77};
    MPI_Win_fence(0, win);
    MPI_Accumulate(pairs, PAIRS, MPI_DOUBLE_INT, 0, at(0, 0), PAIRS, MPI_DOUBLE_INT, MPI_MAXLOC, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    if (rank == 0)
        FOR(i, PAIRS)
            CHECK(best[i].value == size && best[i].index == size - 1 - i % size && best[i].padding == 77);
}

static void to_nobody(void) {
    int value = 5;
    MPI_Request request;
    MPI_Win_lock(MPI_LOCK_SHARED, MPI_PROC_NULL, 0, win);
    MPI_Put(&value, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, win);
    MPI_Rget(&value, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, win, &request);
    CHECK(is_done(&request));
    MPI_Fetch_and_op(&rank, &value, MPI_INT, MPI_PROC_NULL, 0, MPI_SUM, win);
    MPI_Compare_and_swap(&rank, &rank, &value, MPI_INT, MPI_PROC_NULL, 0, win);
    MPI_Win_flush(MPI_PROC_NULL, win);
    MPI_Win_unlock(MPI_PROC_NULL, win);
    EQUAL(value, 5);
}

int main(void) {
    start();
    EACH_WAY(way) {
        int counts[] = {0, 1, 3, 1025, 100000};
        FOR(i, LENGTH(counts))
            FOR(large, 2) {
                open_window(way, counts[i] + 2);
                blocking(large, counts[i]), with_requests(large, counts[i]);
                close_window();
            }
        open_window(way, 160000), convoys(), close_window();
        open_window(way, 12000);
        scattered(), padded_pairs(), to_nobody();
        close_window();
    }
    return MPI_Finalize();
}
