/* Wrong calls give their error class, and change nothing.
 * Ranks: 1 2
 */
#include "window.h"

#define GIVES(class, call) EQUAL(GET(int, MPI_Error_class, call), class)

static void synchronization(void) {
    MPI_Group me = group_of_rank(rank);
    int flag, to = next_rank();
    GIVES(MPI_ERR_RMA_SYNC, put_int(1, to, 0));
    GIVES(MPI_ERR_RMA_SYNC, MPI_Win_unlock(to, win));
    GIVES(MPI_ERR_RMA_SYNC, MPI_Win_unlock_all(win));
    GIVES(MPI_ERR_RMA_SYNC, MPI_Win_flush(to, win));
    GIVES(MPI_ERR_RMA_SYNC, MPI_Win_flush_local_all(win));
    GIVES(MPI_ERR_RMA_SYNC, MPI_Win_complete(win));
    GIVES(MPI_ERR_RMA_SYNC, MPI_Win_wait(win));
    GIVES(MPI_ERR_RMA_SYNC, MPI_Win_test(win, &flag));
    GIVES(MPI_ERR_LOCKTYPE, MPI_Win_lock(-1, to, 0, win));
    GIVES(MPI_ERR_ASSERT, MPI_Win_fence(-1, win));
    GIVES(MPI_ERR_RANK, MPI_Win_lock(MPI_LOCK_SHARED, size, 0, win));

    MPI_Win_lock(MPI_LOCK_SHARED, to, 0, win);
    GIVES(MPI_ERR_RMA_SYNC, MPI_Win_lock(MPI_LOCK_SHARED, to, 0, win));
    GIVES(MPI_ERR_RMA_SYNC, MPI_Win_lock_all(0, win));
    GIVES(MPI_ERR_RMA_SYNC, MPI_Win_fence(0, win));
    GIVES(MPI_ERR_RMA_SYNC, MPI_Win_start(me, 0, win));
    GIVES(MPI_ERR_RMA_SYNC, MPI_Win_free(&win));
    if (size > 1) GIVES(MPI_ERR_RMA_SYNC, put_int(1, rank, 0));
    MPI_Win_unlock(to, win);

    MPI_Win_fence(0, win);
    put_int(0, to, 0);
    GIVES(MPI_ERR_RMA_SYNC, MPI_Win_lock_all(0, win));
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    GIVES(MPI_ERR_RMA_SYNC, put_int(1, to, 0));

    MPI_Win_post(me, 0, win);
    GIVES(MPI_ERR_RMA_SYNC, MPI_Win_post(me, 0, win));
    GIVES(MPI_ERR_RMA_SYNC, MPI_Win_free(&win));
    MPI_Win_start(me, 0, win), MPI_Win_complete(win), MPI_Win_wait(win);
    MPI_Group_free(&me);
}

/* The target of a dynamic window finds the fault, so it may be the flush that tells. */
#define OUT_OF_RANGE(call) GIVES(MPI_ERR_RMA_RANGE, (call) ?: MPI_Win_flush(to, win))

static void never(void *in, void *inout, int *count, MPI_Datatype *type) { CHECK(false); }

static void accesses(void) {
    enum { MANY = 50000 };
    int to = next_rank(), *data = sequence(MANY, 1), old;
    MPI_Datatype backwards = committed(GET(MPI_Datatype, MPI_Type_vector, 2, 1, -1, MPI_INT));
    MPI_Op op = GET(MPI_Op, MPI_Op_create, never, 1);
    MPI_Win_lock_all(0, win);
    OUT_OF_RANGE(put_int(1, to, 4));
    OUT_OF_RANGE(put_int(1, to, -1));
    OUT_OF_RANGE(MPI_Put(data, 1, MPI_INT, to, INT64_MAX, 1, MPI_INT, win));
    OUT_OF_RANGE(MPI_Put(data, 2, MPI_INT, to, at(to, 3), 2, MPI_INT, win));
    OUT_OF_RANGE(MPI_Put(data, 2, MPI_INT, to, at(to, 0), 1, backwards, win));
    OUT_OF_RANGE(MPI_Put(data, MANY, MPI_INT, to, at(to, 0), MANY, MPI_INT, win));
    OUT_OF_RANGE(MPI_Get(data, 5, MPI_INT, to, at(to, 0), 5, MPI_INT, win));
    OUT_OF_RANGE(MPI_Accumulate(data, 5, MPI_INT, to, at(to, 0), 5, MPI_INT, MPI_SUM, win));
    OUT_OF_RANGE(MPI_Fetch_and_op(data, &old, MPI_INT, to, at(to, 4), MPI_SUM, win));
    OUT_OF_RANGE(MPI_Compare_and_swap(data, data, &old, MPI_INT, to, at(to, 4), win));
    MPI_Datatype piled = committed(GET(MPI_Datatype, MPI_Type_create_resized, MPI_INT, 0, 0));
    GIVES(MPI_ERR_TYPE, MPI_Put(data, 2, MPI_INT, to, at(to, 0), 2, piled, win));
    GIVES(MPI_ERR_TYPE, MPI_Accumulate_c(data, MANY, MPI_INT, to, at(to, 0), 1L << 44, piled, MPI_SUM, win));
    MPI_Type_free(&piled);
    GIVES(MPI_ERR_RANK, MPI_Put(data, 1, MPI_INT, size, 0, 1, MPI_INT, win));
    GIVES(MPI_ERR_COUNT, MPI_Put(data, -1, MPI_INT, to, 0, -1, MPI_INT, win));
    GIVES(MPI_ERR_BUFFER, MPI_Put(NULL, 1, MPI_INT, to, at(to, 0), 1, MPI_INT, win));
    GIVES(MPI_ERR_TRUNCATE, MPI_Put(data, 2, MPI_INT, to, at(to, 0), 1, MPI_INT, win));
    GIVES(MPI_ERR_TYPE, MPI_Get(data, 1, MPI_INT, to, at(to, 0), 1, MPI_DATATYPE_NULL, win));
    GIVES(MPI_ERR_TYPE, MPI_Compare_and_swap(data, data, &old, MPI_FLOAT, to, at(to, 0), win));
    GIVES(MPI_ERR_OP, MPI_Accumulate(data, 1, MPI_INT, to, at(to, 0), 1, MPI_INT, op, win));
    GIVES(MPI_ERR_OP, MPI_Accumulate(data, 1, MPI_INT, to, at(to, 0), 1, MPI_INT, MPI_NO_OP, win));
    GIVES(MPI_ERR_OP, MPI_Fetch_and_op(data, &old, MPI_FLOAT, to, at(to, 0), MPI_BXOR, win));
    char text[MPI_MAX_ERROR_STRING];
    int code = MPI_Fetch_and_op(data, &old, MPI_DATATYPE_NULL, to, at(to, 0), MPI_SUM, win);
    CHECK(GET(int, MPI_Error_string, code, text) > 0 && strstr(text, ": datatype is MPI_DATATYPE_NULL"));
    EQUAL(MPI_Win_unlock_all(win), MPI_SUCCESS);
    MPI_Barrier(WORLD);
    HOLDS(local, 0, 0, 0, 0);
    IS_SEQUENCE(data, MANY, 1);
    MPI_Type_free(&backwards), MPI_Op_free(&op), free(data);
}

/* A request tells of its own refusal, and of no other. */
static void requests(void) {
    int to = next_rank(), good = -1, bad;
    MPI_Request fine, refused;
    MPI_Win_lock_all(0, win);
    EQUAL(put_int(1, to, 4), MPI_SUCCESS);
    MPI_Rget(&good, 1, MPI_INT, to, at(to, 0), 1, MPI_INT, win, &fine);
    EQUAL(MPI_Wait(&fine, MPI_STATUS_IGNORE), MPI_SUCCESS);
    EQUAL(good, 0);
    GIVES(MPI_ERR_RMA_RANGE, MPI_Win_flush(to, win));
    MPI_Rget(&bad, 1, MPI_INT, to, at(to, 4), 1, MPI_INT, win, &refused);
    MPI_Rget(&good, 1, MPI_INT, to, at(to, 0), 1, MPI_INT, win, &fine);
    EQUAL(MPI_Wait(&fine, MPI_STATUS_IGNORE), MPI_SUCCESS);
    GIVES(MPI_ERR_RMA_RANGE, MPI_Wait(&refused, MPI_STATUS_IGNORE));
    EQUAL(MPI_Win_unlock_all(win), MPI_SUCCESS);
    MPI_Barrier(WORLD);
}

static void attachments(void) {
    MPI_Aint bytes;
    int unit, to = next_rank();
    void *base;
    GIVES(MPI_ERR_RMA_ATTACH, MPI_Win_attach(win, local + 3, 8));
    GIVES(MPI_ERR_BASE, MPI_Win_detach(win, local + 1));
    GIVES(MPI_ERR_RMA_FLAVOR, MPI_Win_shared_query(win, 0, &bytes, &unit, &base));
    MPI_Win_detach(win, local);
    MPI_Win_attach(win, local, sizeof(int)), MPI_Win_attach(win, local + 3, sizeof(int));
    MPI_Barrier(WORLD);
    MPI_Datatype ends = committed(GET(MPI_Datatype, MPI_Type_vector, 2, 1, 3, MPI_INT));
    int values[] = {5, 6};
    MPI_Win_lock_all(0, win);
    OUT_OF_RANGE(put_int(1, to, 1));
    EQUAL(MPI_Put(values, 2, MPI_INT, to, at(to, 0), 1, ends, win), MPI_SUCCESS);
    EQUAL(MPI_Win_unlock_all(win), MPI_SUCCESS);
    MPI_Barrier(WORLD);
    HOLDS(local, 5, 0, 0, 6);
    MPI_Type_free(&ends);
}

/* Only one rank is at fault, and all hear of it. */
static void creation(void) {
    MPI_Info messages = info_with("tutti_messages", "true");
    MPI_Aint vast = rank == 0 ? 1L << 45 : 8;
    FAILS(MPI_ERR_NO_MEM, MPI_Win_allocate(vast, 1, MPI_INFO_NULL, WORLD, &local, &win));
    FAILS(MPI_ERR_NO_MEM, MPI_Win_allocate(vast, 1, messages, WORLD, &local, &win));
    FAILS(MPI_ERR_NO_MEM, MPI_Win_allocate_shared(INT64_MAX, 1, MPI_INFO_NULL, WORLD, &local, &win));
    FAILS(MPI_ERR_SIZE, MPI_Win_create(&rank, rank - 1, 1, MPI_INFO_NULL, WORLD, &win));
    FAILS(MPI_ERR_DISP, MPI_Win_create(&rank, 4, rank, MPI_INFO_NULL, WORLD, &win));
    EQUAL(win, MPI_WIN_NULL);
    FAILS(MPI_ERR_WIN, MPI_Win_fence(0, win));
    MPI_Info_free(&messages);
}

int main(void) {
    start();
    creation();
    EACH_WAY(way) {
        open_window(way, 4);
        MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
        synchronization(), MPI_Barrier(WORLD), accesses();
        if (way == DYNAMIC && size > 1) requests();
        if (way == DYNAMIC) attachments();
        else GIVES(MPI_ERR_RMA_FLAVOR, MPI_Win_attach(win, &rank, 4));
        close_window();
    }
    return MPI_Finalize();
}
