/* MPICH's callbacks with a context pointer, and when their destructors run.
 * Ranks: 1 3 */
#include "check.h"

/* Open MPI has none of these, and MPICH 5.0 lacks those for keys. Weak names link all the same. */
#ifndef TUTTI_VERSION
#define WEAK __attribute__((weak))
WEAK int MPIX_Op_create_x(void (*)(void *, void *, MPI_Count, MPI_Datatype, void *), void (*)(void *), int,
                          void *, MPI_Op *);
#define DECLARE_ERRHANDLER(Kind)                                                                            \
    WEAK int MPIX_##Kind##_create_errhandler_x(void (*)(MPI_##Kind, int, void *), void (*)(void *), void *, \
                                               MPI_Errhandler *)
#define DECLARE_KEYVAL(Kind)                                                                             \
    WEAK int MPIX_##Kind##_create_keyval_x(MPI_##Kind##_copy_attr_function *,                            \
                                           MPI_##Kind##_delete_attr_function *, void (*)(void *), int *, \
                                           void *)
DECLARE_ERRHANDLER(Comm);
DECLARE_ERRHANDLER(File);
DECLARE_ERRHANDLER(Session);
DECLARE_ERRHANDLER(Win);
DECLARE_KEYVAL(Comm);
DECLARE_KEYVAL(Type);
DECLARE_KEYVAL(Win);
#endif

struct State {
    int number, calls, destroyed;
    intptr_t object;
};

static void note(struct State *state, intptr_t object) {
    EQUAL(state->destroyed, 0);
    state->calls++, state->object = object;
}

/* It may call MPI. */
static void destroy(void *state) {
    EQUAL(GET(int, MPI_Type_size, MPI_INT), sizeof(int));
    ((struct State *)state)->destroyed++;
}

static void append_digit(void *in, void *inout, MPI_Count len, MPI_Datatype type, void *extra_state) {
    struct State *state = extra_state;
    int (*left)[2] = in, (*right)[2] = inout; /* a number, and how many digits it has */
    note(state, 0);
    CHECK(type == MPI_2INT);
    FOR(i, len) {
        int shifted = left[i][0];
        FOR(digit, right[i][1]) shifted *= state->number;
        right[i][0] += shifted, right[i][1] += left[i][1];
    }
}

static void operations(void) {
    struct State decimal = {10}, binary = {2};
    MPI_Op in_decimal = GET(MPI_Op, MPIX_Op_create_x, append_digit, destroy, false, &decimal);
    MPI_Op in_binary = GET(MPI_Op, MPIX_Op_create_x, append_digit, NULL, true, &binary);
    CHECK(!GET(int, MPI_Op_commutative, in_decimal) && GET(int, MPI_Op_commutative, in_binary));
    int pairs[] = {1, 1, 0, 2};
    MPI_Reduce_local(INTS(3, 2, 1, 1), pairs, 2, MPI_2INT, in_binary);
    HOLDS(pairs, 7, 3, 4, 3);
    MPI_Op_free(&in_binary);

    /* A request keeps its operation. */
    int own[] = {rank + 1, 1}, all[2];
    MPI_Request request;
    MPI_Allreduce_init(own, all, 1, MPI_2INT, in_decimal, WORLD, MPI_INFO_NULL, &request);
    MPI_Op_free(&in_decimal);
    MPI_Start(&request), await(&request);
    HOLDS(all, size == 1 ? 1 : 123, size);
    EQUAL(decimal.destroyed, 0);
    MPI_Request_free(&request);
    EQUAL(decimal.destroyed, 1);

    decimal.destroyed = 0;
    in_decimal = GET(MPI_Op, MPIX_Op_create_x, append_digit, destroy, false, &decimal);
    MPI_Allreduce(own, all, 1, MPI_2INT, in_decimal, WORLD);
    MPI_Iallreduce(own, all, 1, MPI_2INT, in_decimal, WORLD, &request);
    MPI_Op_free(&in_decimal);
    await(&request);
    MPI_Query_thread(&(int){0}); /* a wait may leave the destructor to the next call */
    EQUAL(decimal.destroyed, 1);

    /* After a failure the state is still the caller's. */
    FAILS(MPI_ERR_ARG, MPIX_Op_create_x(NULL, destroy, true, &binary, &in_binary));
    FAILS(MPI_ERR_ARG, MPIX_Op_create_x(append_digit, destroy, true, &binary, NULL));
    EQUAL(binary.destroyed, 0);
}

/* The handler hears of an error, and lasts until the object gets another. */
#define ERRHANDLER(Kind)                                                                            \
    static void on_##Kind(MPI_##Kind object, int code, void *state) {                               \
        note(state, (intptr_t)object);                                                              \
        ((struct State *)state)->number = code;                                                     \
    }                                                                                               \
                                                                                                    \
    static void errhandler_of_##Kind(MPI_##Kind object) {                                           \
        struct State state = {};                                                                    \
        MPI_Errhandler handler =                                                                    \
            GET(MPI_Errhandler, MPIX_##Kind##_create_errhandler_x, on_##Kind, destroy, &state);     \
        MPI_##Kind##_set_errhandler(object, handler);                                               \
        MPI_Errhandler_free(&handler);                                                              \
        EQUAL(MPI_##Kind##_get_errhandler(object, NULL), MPI_ERR_ARG);                              \
        CHECK(state.calls == 1 && state.number == MPI_ERR_ARG && state.object == (intptr_t)object); \
        EQUAL(state.destroyed, 0);                                                                  \
        MPI_##Kind##_set_errhandler(object, MPI_ERRORS_ARE_FATAL);                                  \
        EQUAL(state.destroyed, 1);                                                                  \
        FAILS(MPI_ERR_ARG, MPIX_##Kind##_create_errhandler_x(NULL, destroy, &state, &handler));     \
    }

ERRHANDLER(Comm)
ERRHANDLER(File)
ERRHANDLER(Session)
ERRHANDLER(Win)

/* A freed key lasts until its attribute is deleted with the object. */
#define KEYVAL(Kind, Type, null_copy)                                                      \
    static int delete_of_##Kind(Type object, int key, void *value, void *state) {          \
        return note(state, (intptr_t)object), MPI_SUCCESS;                                 \
    }                                                                                      \
                                                                                           \
    static void keyval_of_##Kind(Type object) {                                            \
        struct State state = {};                                                           \
        int key;                                                                           \
        intptr_t handle = (intptr_t)object;                                                \
        MPIX_##Kind##_create_keyval_x(null_copy, delete_of_##Kind, destroy, &key, &state); \
        MPI_##Kind##_set_attr(object, key, NULL);                                          \
        MPI_##Kind##_free_keyval(&key);                                                    \
        EQUAL(state.destroyed, 0);                                                         \
        MPI_##Kind##_free(&object);                                                        \
        CHECK(state.calls == 1 && state.object == handle && state.destroyed == 1);         \
    }

KEYVAL(Comm, MPI_Comm, MPI_COMM_NULL_COPY_FN)
KEYVAL(Type, MPI_Datatype, MPI_TYPE_NULL_COPY_FN)
KEYVAL(Win, MPI_Win, MPI_WIN_NULL_COPY_FN)

static void count_destruction(void *state) { ((struct State *)state)->destroyed++; }

int main(void) {
    start();
    operations();
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_dup, WORLD);
    MPI_Win window = GET(MPI_Win, MPI_Win_create_dynamic, MPI_INFO_NULL, WORLD);
    MPI_File file = GET(MPI_File, MPI_File_open, SELF, "/dev/null", MPI_MODE_RDONLY, MPI_INFO_NULL);
    MPI_Session session = GET(MPI_Session, MPI_Session_init, MPI_INFO_NULL, MPI_ERRORS_RETURN);
    errhandler_of_Comm(comm), errhandler_of_Win(window), errhandler_of_File(file),
        errhandler_of_Session(session);
    keyval_of_Comm(comm), keyval_of_Win(window), keyval_of_Type(GET(MPI_Datatype, MPI_Type_dup, MPI_INT));
    MPI_File_close(&file), MPI_Session_finalize(&session);

    /* A C program has these too, for a wrapper to compare with. */
    CHECK(MPI_F_STATUS_IGNORE && MPI_F_STATUSES_IGNORE && MPI_F_STATUS_IGNORE != MPI_F_STATUSES_IGNORE);
    CHECK(MPI_F08_STATUS_IGNORE && MPI_F08_STATUSES_IGNORE);

    struct State last = {};
    MPI_Errhandler handler =
        GET(MPI_Errhandler, MPIX_Comm_create_errhandler_x, on_Comm, count_destruction, &last);
    MPI_Comm_set_errhandler(WORLD, handler), MPI_Errhandler_free(&handler);
    MPI_Finalize();
    EQUAL(last.destroyed, 1);
}
