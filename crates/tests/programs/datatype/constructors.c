/* Each constructor and its large-count twin: the elements it picks, its bounds, and its recorded contents.
 * Ranks: 1 */
#include "check.h"

/* Lists of numbers, which may be empty. */
typedef struct {
    int length;
    MPI_Count at[16];
} List;
#define LIST(...) ((List){LENGTH(((MPI_Count[]){0, __VA_ARGS__})) - 1, {__VA_ARGS__}})

static MPI_Datatype type;
static bool large;

/* An array argument in the width that the form being tested takes. */
#define LENGTHS(...) (large ? (void *)COUNTS(__VA_ARGS__) : (void *)INTS(__VA_ARGS__))
#define BYTES(...) (large ? (void *)COUNTS(__VA_ARGS__) : (void *)AINTS(__VA_ARGS__))
#define BUILD(name, ...) \
    (CONTEXT("(%s, large %d)", #name, large), EITHER(large, MPI_Type_##name, __VA_ARGS__, &type))

/* The type, built of ints, picks those at these indices. Bounds are in ints too. */
static void picks(List indices, int lower, int extent) {
    int *all = sequence(128, -64), got[16], first = INT_MAX, last = INT_MIN;
    MPI_Type_commit(&type);
    MPI_Sendrecv(all + 64, 1, type, 0, 0, got, indices.length, MPI_INT, 0, 0, SELF, MPI_STATUS_IGNORE);
    FOR(i, indices.length) {
        EQUAL(got[i], indices.at[i]);
        if (got[i] < first) first = got[i];
        if (got[i] > last) last = got[i];
    }
#define BOUNDS(Number, query, from, length)      \
    {                                            \
        Number bounds[2];                        \
        query(type, bounds, bounds + 1);         \
        HOLDS(bounds, 4 * (from), 4 * (length)); \
    }
    BOUNDS(MPI_Aint, MPI_Type_get_extent, lower, extent);
    BOUNDS(MPI_Count, MPI_Type_get_extent_c, lower, extent);
    BOUNDS(MPI_Count, MPI_Type_get_extent_x, lower, extent);
    BOUNDS(MPI_Aint, MPI_Type_get_true_extent, first, last + 1 - first);
    BOUNDS(MPI_Count, MPI_Type_get_true_extent_c, first, last + 1 - first);
    BOUNDS(MPI_Count, MPI_Type_get_true_extent_x, first, last + 1 - first);
    EQUAL(GET(int, MPI_Type_size, type), 4 * indices.length);
    EQUAL(GET(MPI_Count, MPI_Type_size_c, type), 4 * indices.length);
    EQUAL(GET(MPI_Count, MPI_Type_size_x, type), 4 * indices.length);
}

#define IS_LIST(array, found, list)                    \
    {                                                  \
        EQUAL(found, (list).length);                   \
        FOR(i, found) EQUAL((array)[i], (list).at[i]); \
    }

/* What the type records when built by the plain form, then by the large-count form. Frees it. */
static void records(int combiner, List integers, List addresses, List large_integers, List large_counts) {
    int ints[16], types;
    MPI_Aint aints[16];
    MPI_Count counts[16], n[4];
    MPI_Datatype inner[16];
    if (large) {
        EQUAL(GET(int, MPI_Type_get_envelope_c, type, n, n + 1, n + 2, n + 3), combiner);
        MPI_Type_get_contents_c(type, n[0], n[1], n[2], types = n[3], ints, aints, counts, inner);
        IS_LIST(ints, n[0], large_integers);
        IS_LIST(aints, n[1], LIST());
        IS_LIST(counts, n[2], large_counts);
    } else {
        int m[2];
        EQUAL(GET(int, MPI_Type_get_envelope, type, m, m + 1, &types), combiner);
        MPI_Type_get_contents(type, m[0], m[1], types, ints, aints, inner);
        IS_LIST(ints, m[0], integers);
        IS_LIST(aints, m[1], addresses);
    }
    EQUAL(types, combiner == MPI_COMBINER_STRUCT ? 2 : 1);
    FOR(i, types) EQUAL(inner[i], MPI_INT);
    MPI_Type_free(&type);
    EQUAL(type, MPI_DATATYPE_NULL);
}

static void constructors(void) {
    BUILD(contiguous, 3, MPI_INT);
    picks(LIST(0, 1, 2), 0, 3);
    records(MPI_COMBINER_CONTIGUOUS, LIST(3), LIST(), LIST(), LIST(3));

    BUILD(vector, 3, 2, -4, MPI_INT);
    picks(LIST(0, 1, -4, -3, -8, -7), -8, 10);
    records(MPI_COMBINER_VECTOR, LIST(3, 2, -4), LIST(), LIST(), LIST(3, 2, -4));

    BUILD(create_hvector, 2, 2, 8, MPI_INT); /* dense, yet it must not be recorded as contiguous */
    picks(LIST(0, 1, 2, 3), 0, 4);
    records(MPI_COMBINER_HVECTOR, LIST(2, 2), LIST(8), LIST(), LIST(2, 2, 8));

    BUILD(indexed, 3, LENGTHS(2, 0, 1), LENGTHS(5, 40, -1), MPI_INT);
    picks(LIST(5, 6, -1), -1, 8);
    records(MPI_COMBINER_INDEXED, LIST(3, 2, 0, 1, 5, 40, -1), LIST(), LIST(), LIST(3, 2, 0, 1, 5, 40, -1));

    BUILD(create_hindexed, 2, LENGTHS(1, 2), BYTES(20, 4), MPI_INT);
    picks(LIST(5, 1, 2), 1, 5);
    records(MPI_COMBINER_HINDEXED, LIST(2, 1, 2), LIST(20, 4), LIST(), LIST(2, 1, 2, 20, 4));

    BUILD(create_indexed_block, 2, 2, LENGTHS(6, 1), MPI_INT);
    picks(LIST(6, 7, 1, 2), 1, 7);
    records(MPI_COMBINER_INDEXED_BLOCK, LIST(2, 2, 6, 1), LIST(), LIST(), LIST(2, 2, 6, 1));

    BUILD(create_hindexed_block, 2, 1, BYTES(-8, 12), MPI_INT);
    picks(LIST(-2, 3), -2, 6);
    records(MPI_COMBINER_HINDEXED_BLOCK, LIST(2, 1), LIST(-8, 12), LIST(), LIST(2, 1, -8, 12));

    BUILD(create_struct, 2, LENGTHS(2, 1), BYTES(16, 0), TYPES(MPI_INT, MPI_INT));
    picks(LIST(4, 5, 0), 0, 6);
    records(MPI_COMBINER_STRUCT, LIST(2, 2, 1), LIST(16, 0), LIST(), LIST(2, 2, 1, 16, 0));

    BUILD(create_resized, MPI_INT, 8, -12);
    picks(LIST(0), 2, -3);
    records(MPI_COMBINER_RESIZED, LIST(), LIST(8, -12), LIST(), LIST(8, -12));

    FOR(fortran, 2) {
        int order = fortran ? MPI_ORDER_FORTRAN : MPI_ORDER_C;
        BUILD(create_subarray, 2, LENGTHS(4, 5), LENGTHS(2, 2), LENGTHS(1, 3), order, MPI_INT);
        picks(fortran ? LIST(13, 14, 17, 18) : LIST(8, 9, 13, 14), 0, 20);
        records(MPI_COMBINER_SUBARRAY, LIST(2, 4, 5, 2, 2, 1, 3, order), LIST(), LIST(2, order),
                LIST(4, 5, 2, 2, 1, 3));

        enum {
            BLOCK = MPI_DISTRIBUTE_BLOCK,
            CYCLIC = MPI_DISTRIBUTE_CYCLIC,
            DEFAULT = MPI_DISTRIBUTE_DFLT_DARG
        };
        BUILD(create_darray, 4, 2, 2, LENGTHS(3, 5), INTS(BLOCK, CYCLIC), INTS(DEFAULT, 2), INTS(2, 2), order,
              MPI_INT);
        picks(fortran ? LIST(2, 5, 14) : LIST(10, 11, 14), 0, 15);
        records(MPI_COMBINER_DARRAY, LIST(4, 2, 2, 3, 5, BLOCK, CYCLIC, DEFAULT, 2, 2, 2, order), LIST(),
                LIST(4, 2, 2, BLOCK, CYCLIC, DEFAULT, 2, 2, 2, order), LIST(3, 5));
    }

    MPI_Type_dup(MPI_INT, &type);
    picks(LIST(0), 0, 1);
    records(MPI_COMBINER_DUP, LIST(), LIST(), LIST(), LIST());
}

/* A type keeps the one it was built from, even once that is freed. */
static void nested(void) {
    MPI_Datatype inner = GET(MPI_Datatype, MPI_Type_create_resized, MPI_INT, 0, -8);
    MPI_Type_contiguous(3, inner, &type);
    MPI_Type_free(&inner);
    MPI_Type_get_contents(type, 1, 0, 1, INTS(0), AINTS(0), &inner);
    MPI_Type_free(&type);
    type = inner;
    picks(LIST(0), 0, -2);
    records(MPI_COMBINER_RESIZED, LIST(), LIST(0, -8), LIST(), LIST());
}

/* Memory follows the description, so a type of 2^50 bytes commits at once. */
static void vast(void) {
    MPI_Datatype sparse = GET(MPI_Datatype, MPI_Type_vector, 1 << 30, 1, 2, MPI_INT);
    type = committed(GET(MPI_Datatype, MPI_Type_vector, 1 << 18, 1, 3, sparse));
    EQUAL(GET(MPI_Count, MPI_Type_size_c, type), 1LL << 50);
    EQUAL(GET(int, MPI_Type_size, type), MPI_UNDEFINED);
    MPI_Type_free(&sparse), MPI_Type_free(&type);
}

int main(void) {
    start();
    large = true, constructors();
    large = false, constructors();
    nested();
    vast();
    return MPI_Finalize();
}
