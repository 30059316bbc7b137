/* The functions that MPI 3.0 removed and, under MPICH's ABI, the markers of bounds.
 * Ranks: 1
 */
#define TUTTI_MPI1
#include "check.h"

#define BOUNDS(type, lb, ub)                                          \
    do {                                                              \
        EQUAL(GET(MPI_Aint, MPI_Type_lb, type), lb);                  \
        EQUAL(GET(MPI_Aint, MPI_Type_ub, type), ub);                  \
        EQUAL(GET(MPI_Aint, MPI_Type_extent, type), (ub) - (lb));     \
    } while (0)

static MPI_Datatype pair(MPI_Datatype first, MPI_Aint at, MPI_Datatype second, MPI_Aint then_at) {
    return GET(MPI_Datatype, MPI_Type_struct, 2, INTS(1, 1), AINTS(at, then_at), TYPES(first, second));
}

static void datatypes(void) {
    EQUAL(GET(MPI_Aint, MPI_Address, &rank), GET(MPI_Aint, MPI_Get_address, &rank));
    BOUNDS(GET(MPI_Datatype, MPI_Type_hindexed, 2, INTS(1, 2), AINTS(-8, 16), MPI_INT), -8, 24);
    BOUNDS(pair(MPI_DOUBLE, 8, MPI_CHAR, 16), 8, 24);
    MPI_Datatype vector = GET(MPI_Datatype, MPI_Type_hvector, 3, 2, 40, MPI_INT);
    BOUNDS(vector, 0, 88);
    int unused[3];
    switch (GET(int, MPI_Type_get_envelope, vector, &unused[0], &unused[1], &unused[2])) {
    case MPI_COMBINER_HVECTOR: return;
    case MPI_COMBINER_HVECTOR_INTEGER:
    case MPI_COMBINER_HINDEXED_INTEGER:
    case MPI_COMBINER_STRUCT_INTEGER:
    default: CHECK(false);
    }
}

#ifdef MPI_UB
static void markers(void) {
    MPI_Datatype strided = pair(MPI_INT, 0, MPI_UB, 12), early = pair(MPI_LB, -4, MPI_INT, 0);
    BOUNDS(strided, 0, 12);
    BOUNDS(early, -4, 4);
    BOUNDS(pair(strided, 0, MPI_INT, -20), -20, 12);
    BOUNDS(pair(strided, 0, MPI_INT, 40), 0, 12);
    BOUNDS(pair(early, 0, MPI_INT, -20), -4, 4);
    BOUNDS(pair(early, 0, strided, 4), -4, 16);
    int every_third[3];
    MPI_Sendrecv(sequence(9, 0), 3, committed(strided), 0, 0, every_third, 3, MPI_INT, 0, 0, SELF,
                 MPI_STATUS_IGNORE);
    HOLDS(every_third, 0, 3, 6);
    EQUAL(GET(int, MPI_Type_size, MPI_UB), 0);
    FAILS(MPI_ERR_TYPE, MPI_Type_free(&(MPI_Datatype){MPI_LB}));
}
#endif

static int heard;
static void hear(MPI_Comm *comm, int *code, ...) { heard = *comm == WORLD ? *code : -1; }

static void error_handlers(void) {
    MPI_Handler_function *function = hear;
    MPI_Errhandler handler = GET(MPI_Errhandler, MPI_Errhandler_create, function);
    MPI_Errhandler_set(WORLD, handler);
    EQUAL(GET(MPI_Errhandler, MPI_Errhandler_get, WORLD), handler);
    MPI_Comm_call_errhandler(WORLD, MPI_ERR_TAG);
    EQUAL(heard, MPI_ERR_TAG);
}

int main(void) {
    start();
    datatypes();
#ifdef MPI_UB
    markers();
#endif
    error_handlers();
    MPI_Finalize();
}
