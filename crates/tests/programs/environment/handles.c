/* A garbage handle, one of the wrong kind, or a freed one gives the error class of the kind expected,
 * however often the freed one's place has been used since.
 * Ranks: 1 */
#include "check.h"

#ifdef OPEN_MPI
#define MPI_ERR_ERRHANDLER MPI_ERR_ARG
#endif

enum { REUSES = 100000 };

static void combine(void *from, void *to, int *length, MPI_Datatype *type) {}
static void ignore(MPI_Comm *comm, int *code, ...) {}

/* `make` sets `handle`, `use` reads it and `release` frees it. `foreign` is a live handle of another kind. */
#define GUARDED(Handle, class, make, use, release, foreign)                               \
    do {                                                                                  \
        Handle handle;                                                                    \
        CONTEXT("(" #Handle ")");                                                         \
        make;                                                                             \
        Handle stale = handle;                                                            \
        FOR(i, REUSES) {                                                                  \
            release, make;                                                                \
            CHECK(handle != stale);                                                       \
        }                                                                                 \
        Handle live = handle;                                                             \
        void *bad[] = {stale,                                                             \
                       foreign,                                                           \
                       NULL,                                                              \
                       (void *)0x3ff,                                                     \
                       (void *)0xdeadbeef,                                                \
                       (void *)0xdeadbee0,                                                \
                       (void *)-1,                                                        \
                       &handle,                                                           \
                       (void *)((uintptr_t)live ^ (uintptr_t)1 << (8 * sizeof live - 2)), \
                       class == MPI_ERR_TYPE ? (void *)WORLD : (void *)MPI_INT};          \
        FOR(i, LENGTH(bad)) {                                                             \
            CONTEXT("(" #Handle ", bad handle %d)", i);                                   \
            handle = bad[i];                                                              \
            FAILS(class, use);                                                            \
            FAILS(class, release);                                                        \
        }                                                                                 \
        handle = live, use, release;                                                      \
    } while (0)

int main(void) {
    int out;
    start();
    MPI_Info info = info_with("k", "v");
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_dup, WORLD);
    GUARDED(MPI_Comm, MPI_ERR_COMM, MPI_Comm_dup(SELF, &handle), MPI_Barrier(handle), MPI_Comm_free(&handle),
            info);
    GUARDED(MPI_Datatype, MPI_ERR_TYPE, MPI_Type_dup(MPI_INT, &handle), MPI_Bcast(&out, 1, handle, 0, WORLD),
            MPI_Type_free(&handle), comm);
    MPI_Group all = GET(MPI_Group, MPI_Comm_group, WORLD);
    GUARDED(MPI_Group, MPI_ERR_GROUP, MPI_Group_incl(all, 1, &rank, &handle), MPI_Group_size(handle, &out),
            MPI_Group_free(&handle), comm);
    GUARDED(MPI_Info, MPI_ERR_INFO, MPI_Info_create(&handle), MPI_Info_get_nkeys(handle, &out),
            MPI_Info_free(&handle), comm);
    GUARDED(MPI_Op, MPI_ERR_OP, MPI_Op_create(combine, true, &handle), MPI_Op_commutative(handle, &out),
            MPI_Op_free(&handle), comm);
    GUARDED(MPI_Request, MPI_ERR_REQUEST, MPI_Recv_init(&out, 1, MPI_INT, 0, 0, WORLD, &handle),
            MPI_Wait(&handle, MPI_STATUS_IGNORE), MPI_Request_free(&handle), comm);
    GUARDED(MPI_Errhandler, MPI_ERR_ERRHANDLER, MPI_Comm_create_errhandler(ignore, &handle),
            MPI_Comm_set_errhandler(WORLD, handle), MPI_Errhandler_free(&handle), comm);
    GUARDED(MPI_Session, MPI_ERR_SESSION, MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &handle),
            MPI_Session_get_num_psets(handle, MPI_INFO_NULL, &out), MPI_Session_finalize(&handle), comm);

    /* A freed handle that another object kept valid ends with that object. */
    MPI_Datatype part = GET(MPI_Datatype, MPI_Type_dup, MPI_INT), copy = part;
    MPI_Datatype whole = GET(MPI_Datatype, MPI_Type_dup, part);
    MPI_Type_free(&part), MPI_Type_free(&whole);
    FAILS(MPI_ERR_TYPE, MPI_Type_size(copy, &out));
    return MPI_Finalize();
}
