/* Predefined operations on each class of type, and user operations.
 * Ranks: 1 3 */
#include "check.h"
#include <complex.h>

/* Long enough for a vector loop and its tail. */
#define GIVES(Type, type, op, a, b, result)           \
    do {                                              \
        Type left[67], right[67];                     \
        FOR(i, 67) left[i] = a, right[i] = b;         \
        MPI_Reduce_local(left, right, 67, type, op);  \
        CONTEXT("(%s on %s)", #op, #type);            \
        FOR(i, 67) CHECK(right[i] == (Type)(result)); \
    } while (0)

#define REAL(Type, type)                   \
    GIVES(Type, type, MPI_SUM, 6, 3, 9);   \
    GIVES(Type, type, MPI_PROD, 6, 3, 18); \
    GIVES(Type, type, MPI_MIN, 6, 3, 3);   \
    GIVES(Type, type, MPI_MAX, -1, 3, (Type)-1 > 3 ? -1 : 3)
#define BITS(Type, type)                  \
    GIVES(Type, type, MPI_BAND, 6, 3, 2); \
    GIVES(Type, type, MPI_BOR, 6, 3, 7);  \
    GIVES(Type, type, MPI_BXOR, 6, 3, 5)
#define LOGICAL(Type, type)               \
    GIVES(Type, type, MPI_LAND, 1, 0, 0); \
    GIVES(Type, type, MPI_LOR, 1, 0, 1);  \
    GIVES(Type, type, MPI_LXOR, 1, 1, 0)
#define INTEGER(Type, type) \
    REAL(Type, type);       \
    BITS(Type, type);       \
    LOGICAL(Type, type);    \
    GIVES(Type, type, MPI_LAND, 4, 2, 1)
#define COMPLEX(Type, type)                                  \
    GIVES(Type, type, MPI_SUM, 1 + 2 * I, 3 + I, 4 + 3 * I); \
    GIVES(Type, type, MPI_PROD, 1 + 2 * I, 3 + I, 1 + 7 * I)

/* Ties go to the lower index. */
#define PAIR(Type, type)                                                                     \
    do {                                                                                     \
        struct {                                                                             \
            Type value;                                                                      \
            int index;                                                                       \
        } local[] = {{rank, rank}, {7, rank}}, best[2];                                       \
        MPI_Allreduce(local, best, 2, type, MPI_MAXLOC, WORLD);                               \
        CHECK(best[0].value == size - 1 && best[0].index == size - 1 && best[1].index == 0); \
        MPI_Allreduce(local, best, 2, type, MPI_MINLOC, WORLD);                               \
        CHECK(best[0].value == 0 && best[0].index == 0 && best[1].index == 0);               \
    } while (0)

static void predefined(void) {
    INTEGER(signed char, MPI_SIGNED_CHAR);
    INTEGER(unsigned char, MPI_UNSIGNED_CHAR);
    INTEGER(short, MPI_SHORT);
    INTEGER(unsigned short, MPI_UNSIGNED_SHORT);
    INTEGER(int, MPI_INT);
    INTEGER(unsigned, MPI_UNSIGNED);
    INTEGER(long, MPI_LONG);
    INTEGER(unsigned long long, MPI_UNSIGNED_LONG_LONG);
    INTEGER(int8_t, MPI_INT8_T);
    INTEGER(uint64_t, MPI_UINT64_T);
    REAL(MPI_Aint, MPI_AINT);
    REAL(MPI_Count, MPI_COUNT);
    REAL(int, MPI_INTEGER);
    REAL(float, MPI_FLOAT);
    REAL(double, MPI_DOUBLE);
    REAL(long double, MPI_LONG_DOUBLE);
    BITS(uint8_t, MPI_BYTE);
    LOGICAL(bool, MPI_C_BOOL);
    COMPLEX(float complex, MPI_C_FLOAT_COMPLEX);
    COMPLEX(double complex, MPI_C_DOUBLE_COMPLEX);
    COMPLEX(long double complex, MPI_C_LONG_DOUBLE_COMPLEX);
    GIVES(int, MPI_INT, MPI_SUM, INT_MAX, 1, INT_MIN);
    GIVES(long double, MPI_LONG_DOUBLE, MPI_SUM, 1, 0x1p-60L, 1 + 0x1p-60L);
    PAIR(short, MPI_SHORT_INT);
    PAIR(int, MPI_2INT);
    PAIR(long, MPI_LONG_INT);
    PAIR(float, MPI_FLOAT_INT);
    PAIR(double, MPI_DOUBLE_INT);
    PAIR(long double, MPI_LONG_DOUBLE_INT);
    EQUAL(GET(int, MPI_Op_commutative, MPI_SUM), true);
    FAILS(MPI_ERR_OP, MPI_Allreduce(MPI_IN_PLACE, &(double){1}, 1, MPI_DOUBLE, MPI_BAND, WORLD));
    FAILS(MPI_ERR_OP, MPI_Allreduce(MPI_IN_PLACE, INTS(1), 1, MPI_INT, MPI_REPLACE, WORLD));
}

/* Adds every other int, and asks MPI for the spacing as it does. */
static void add_spaced(void *from, void *to, MPI_Count *length, MPI_Datatype *type) {
    MPI_Aint lower, stride = GET(MPI_Aint, MPI_Type_get_extent, *type, &lower) / sizeof(int);
    FOR(i, *length) ((int *)to)[i * stride] += ((int *)from)[i * stride];
}

static void add(void *from, void *to, int *length, MPI_Datatype *type) {
    FOR(i, *length) ((int *)to)[2 * i] += ((int *)from)[2 * i];
}

int main(void) {
    start();
    predefined();
    CONTEXT("(user operations)");

    MPI_Datatype spaced = committed(GET(MPI_Datatype, MPI_Type_create_resized, MPI_INT, 0, 8));
    MPI_Op op = GET(MPI_Op, MPI_Op_create_c, add_spaced, false);
    EQUAL(GET(int, MPI_Op_commutative, op), false);
    int values[] = {1, -1, 2, -1};
    MPI_Reduce_local_c(INTS(10, 0, 20, 0), values, 2, spaced, op);
    MPI_Allreduce(MPI_IN_PLACE, values, 2, spaced, op, WORLD);
    HOLDS(values, 11 * size, -1, 22 * size, -1);
    MPI_Op_free(&op);
    EQUAL(op, MPI_OP_NULL);

    /* The operation, the type and the communicator are all freed in flight. */
    enum { LONG = 100000 };
    int *many = sequence(2 * LONG, 0);
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_dup, WORLD);
    MPI_Op_create(add, true, &op);
    MPI_Request request = GET(MPI_Request, MPI_Iallreduce, MPI_IN_PLACE, many, LONG, spaced, op, comm);
    MPI_Op_free(&op), MPI_Type_free(&spaced), MPI_Comm_free(&comm);
    await(&request);
    FOR(i, 2 * LONG) EQUAL(many[i], i % 2 ? i : i * size);
    return MPI_Finalize();
}
