/* Names and sizes of the predefined types, and the calls that look one up.
 * Ranks: 1 */
#include "check.h"

// clang-format off
#define SIZED(name, bytes) {MPI_##name, "MPI_" #name, bytes}
static const struct { MPI_Datatype type; const char *name; int bytes; } PREDEFINED[] = {
    SIZED(CHAR, 1), SIZED(SIGNED_CHAR, 1), SIZED(UNSIGNED_CHAR, 1), SIZED(BYTE, 1), SIZED(PACKED, 1),
    SIZED(SHORT, 2), SIZED(UNSIGNED_SHORT, 2), SIZED(INT, 4), SIZED(UNSIGNED, 4), SIZED(WCHAR, sizeof(wchar_t)),
    SIZED(LONG, sizeof(long)), SIZED(UNSIGNED_LONG, sizeof(long)), SIZED(UNSIGNED_LONG_LONG, 8),
    SIZED(LONG_LONG_INT, 8), SIZED(C_COMPLEX, 8),
    SIZED(INT8_T, 1), SIZED(INT16_T, 2), SIZED(INT32_T, 4), SIZED(INT64_T, 8),
    SIZED(UINT8_T, 1), SIZED(UINT16_T, 2), SIZED(UINT32_T, 4), SIZED(UINT64_T, 8),
    SIZED(AINT, sizeof(MPI_Aint)), SIZED(COUNT, 8), SIZED(OFFSET, 8), SIZED(C_BOOL, 1), SIZED(CXX_BOOL, 1),
    SIZED(FLOAT, 4), SIZED(DOUBLE, 8), SIZED(LONG_DOUBLE, sizeof(long double)),
    SIZED(C_DOUBLE_COMPLEX, 16), SIZED(C_LONG_DOUBLE_COMPLEX, 2 * sizeof(long double)),
    SIZED(CXX_FLOAT_COMPLEX, 8), SIZED(CXX_DOUBLE_COMPLEX, 16),
    SIZED(CXX_LONG_DOUBLE_COMPLEX, 2 * sizeof(long double)),
    SIZED(FLOAT_INT, 8), SIZED(DOUBLE_INT, 12), SIZED(LONG_INT, sizeof(long) + 4), SIZED(2INT, 8),
    SIZED(SHORT_INT, 6), SIZED(LONG_DOUBLE_INT, sizeof(long double) + 4),
    SIZED(CHARACTER, 1), SIZED(LOGICAL, 4), SIZED(INTEGER, 4), SIZED(REAL, 4), SIZED(DOUBLE_PRECISION, 8),
    SIZED(COMPLEX, 8), SIZED(DOUBLE_COMPLEX, 16), SIZED(2INTEGER, 8), SIZED(2REAL, 8), SIZED(2DOUBLE_PRECISION, 16),
    SIZED(INTEGER1, 1), SIZED(INTEGER2, 2), SIZED(INTEGER4, 4), SIZED(INTEGER8, 8), SIZED(INTEGER16, 16),
    SIZED(LOGICAL1, 1), SIZED(LOGICAL2, 2), SIZED(LOGICAL4, 4), SIZED(LOGICAL8, 8), SIZED(LOGICAL16, 16),
    SIZED(REAL2, 2), SIZED(REAL4, 4), SIZED(REAL8, 8), SIZED(REAL16, 16),
    SIZED(COMPLEX4, 4), SIZED(COMPLEX8, 8), SIZED(COMPLEX16, 16), SIZED(COMPLEX32, 32),
};
// clang-format on

static const char *name_of(MPI_Datatype type) {
    static char name[MPI_MAX_OBJECT_NAME];
    int length = GET(int, MPI_Type_get_name, type, name);
    EQUAL(length, strlen(name));
    return name;
}

static int combiner_of(MPI_Datatype type) {
    return GET(int, MPI_Type_get_envelope, type, INTS(0), INTS(0), INTS(0));
}
static int bytes_of(MPI_Datatype type) { return GET(int, MPI_Type_size, type); }

static void fortran_kinds(void) {
    int recorded[2];
    MPI_Datatype real = GET(MPI_Datatype, MPI_Type_create_f90_real, 10, MPI_UNDEFINED);
    CHECK(bytes_of(real) == 8 && combiner_of(real) == MPI_COMBINER_F90_REAL);
    EQUAL(GET(MPI_Datatype, MPI_Type_create_f90_real, 10, MPI_UNDEFINED), real);
    MPI_Type_get_contents(real, 2, 0, 0, recorded, AINTS(0), TYPES(0));
    HOLDS(recorded, 10, MPI_UNDEFINED);
    FAILS(MPI_ERR_TYPE, MPI_Type_free(&real));
    double sum = 2;
    MPI_Reduce_local(&(double){1.5}, &sum, 1, real, MPI_SUM), CHECK(sum == 3.5);
    EQUAL(bytes_of(GET(MPI_Datatype, MPI_Type_create_f90_complex, 6, 30)), 8);
    EQUAL(bytes_of(GET(MPI_Datatype, MPI_Type_create_f90_integer, 4)), 2);
    EQUAL(bytes_of(GET(MPI_Datatype, MPI_Type_match_size, MPI_TYPECLASS_INTEGER, 8)), 8);
    EQUAL(bytes_of(GET(MPI_Datatype, MPI_Type_match_size, MPI_TYPECLASS_COMPLEX, 16)), 16);
    FAILS(MPI_ERR_ARG, MPI_Type_match_size(MPI_TYPECLASS_REAL, 3, &real));
}

static void value_index(void) {
    EQUAL(GET(MPI_Datatype, MPI_Type_get_value_index, MPI_DOUBLE, MPI_INT), MPI_DOUBLE_INT);
    EQUAL(GET(MPI_Datatype, MPI_Type_get_value_index, MPI_INT, MPI_FLOAT), MPI_DATATYPE_NULL);
    EQUAL(GET(MPI_Datatype, MPI_Type_get_value_index, MPI_REAL, MPI_REAL), MPI_2REAL);
    EQUAL(GET(MPI_Datatype, MPI_Type_get_value_index, MPI_FLOAT, MPI_INT64_T), MPI_DATATYPE_NULL);
}

int main(void) {
    start();
    FOR(i, LENGTH(PREDEFINED)) {
        CONTEXT("(%s)", PREDEFINED[i].name);
        EQUAL_TEXT(name_of(PREDEFINED[i].type), PREDEFINED[i].name);
        EQUAL(bytes_of(PREDEFINED[i].type), PREDEFINED[i].bytes);
        EQUAL(combiner_of(PREDEFINED[i].type), MPI_COMBINER_NAMED);
    }
    CONTEXT("(lookups)");
    MPI_Datatype type = GET(MPI_Datatype, MPI_Type_contiguous, 2, MPI_INT);
    EQUAL_TEXT(name_of(type), "");
    MPI_Type_set_name(type, "couple");
    EQUAL_TEXT(name_of(type), "couple");
    MPI_Type_set_name(type, " spaced  ");
    EQUAL_TEXT(name_of(type), " spaced");
    EQUAL_TEXT(name_of(MPI_DATATYPE_NULL), "MPI_DATATYPE_NULL");
    MPI_Type_free(&type);
    fortran_kinds();
    value_index();
    return MPI_Finalize();
}
