/* With little address space left, a call that needs more gives MPI_ERR_NO_MEM, and the job goes on.
 * Ranks: 2 */
#include "memory.h"

#include <sys/resource.h>

enum { COUNT = 32 << 20, LEFT = 48 << 20 };
static int *ints;

/* Makes objects until that fails, and frees them all. */
#define EXHAUST(Type, make, free)                             \
    do {                                                      \
        Type *made = (Type *)ints;                            \
        FAILS(MPI_ERR_NO_MEM, ({                              \
                  int code;                                   \
                  while (!(code = make)) made++;              \
                  code;                                       \
              }));                                            \
        CHECK(made - (Type *)ints > 5000);                    \
        while (made-- > (Type *)ints) free;                   \
    } while (0)

static void data_needs_a_copy(void) {
    MPI_Request request;
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    FAILS(MPI_ERR_NO_MEM, MPI_Bsend(ints, COUNT, MPI_INT, !rank, 0, WORLD));
    FAILS(MPI_ERR_NO_MEM, MPI_Sendrecv_replace(ints, COUNT, MPI_INT, !rank, 0, !rank, 0, WORLD, MPI_STATUS_IGNORE));
    FAILS(MPI_ERR_NO_MEM, MPI_Isendrecv_replace(ints, COUNT, MPI_INT, !rank, 0, !rank, 0, WORLD, &request));
    MPI_Psend_init(ints, INT_MAX, 0, MPI_INT, !rank, 0, WORLD, MPI_INFO_NULL, &request);
    FAILS(MPI_ERR_NO_MEM, MPI_Start(&request));
    MPI_Request_free(&request);
}

static void memory_is_asked_for(void) {
    void *base;
    MPI_Win win;
    FAILS(MPI_ERR_NO_MEM, MPI_Alloc_mem(2 * LEFT, MPI_INFO_NULL, &base));
    FAILS(MPI_ERR_NO_MEM, MPI_Win_allocate(2 * LEFT, 1, MPI_INFO_NULL, WORLD, &base, &win));
    FAILS(MPI_ERR_NO_MEM, MPI_Win_allocate_shared(LEFT, 1, MPI_INFO_NULL, WORLD, &base, &win));
}

static void lists_are_long(void) {
    MPI_Datatype type;
    for (int count = COUNT; count > COUNT / 64; count /= 4) {
        FAILS(MPI_ERR_NO_MEM, MPI_Type_indexed(count, ints, ints, MPI_INT, &type));
        FAILS(MPI_ERR_NO_MEM, MPI_Type_create_indexed_block(count, 1, ints, MPI_INT, &type));
    }
    FAILS(MPI_ERR_NO_MEM, MPI_Dist_graph_create_adjacent(SELF, COUNT, ints, ints, 0, ints, ints, MPI_INFO_NULL, 0, &(MPI_Comm){0}));
}

static void objects_are_many(void) {
    EXHAUST(MPI_Datatype, MPI_Type_vector(2, 1, 2, MPI_INT, made), MPI_Type_free(made));
    EXHAUST(MPI_Comm, MPI_Comm_dup(SELF, made), MPI_Comm_free(made));
    EXHAUST(MPI_Request, MPI_Irecv(NULL, 0, MPI_INT, 0, 0, SELF, made), (MPI_Cancel(made), await(made)));
    send_int(7, 0, 0, SELF); /* The receive that failed has not been posted. */
    EQUAL(receive_int(0, 0, SELF), 7);
}

int main(void) {
    start();
    ints = calloc(COUNT, sizeof *ints);
    MPI_Barrier(WORLD);
    rlim_t limit = resident("VmSize") + LEFT;
    CHECK(!setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit}));
    data_needs_a_copy();
    memory_is_asked_for();
    lists_are_long();
    objects_are_many();
    EQUAL(sum_over(WORLD, 1), size);
    return MPI_Finalize();
}
