/* external32 and registered representations: the bytes in the file, scaled views, and short reads.
 * Ranks: alone 3 */
#include "files.h"

static MPI_File file;
static MPI_Status status;
static unsigned char bytes[256];
static int state, calls;

/* Every rank gets one element in turn, with a stride that must be scaled. */
static void view_as(const char *datarep, MPI_Datatype etype) {
    MPI_Datatype filetype =
        GET(MPI_Datatype, MPI_Type_create_subarray, 1, &size, INTS(1), &rank, MPI_ORDER_C, etype);
    MPI_File_set_size(file, 0);
    MPI_File_set_view(file, 0, etype, committed(filetype), datarep, MPI_INFO_NULL);
}

static MPI_Aint extent_of(MPI_Datatype type) { return GET(MPI_Aint, MPI_File_get_type_extent, file, type); }

static void external32(void) {
    long back[3] = {0, 0, 99};
    view_as("external32", MPI_LONG);
    EQUAL(extent_of(GET(MPI_Datatype, MPI_Type_vector, 2, 1, 3, MPI_LONG)), 16);
    EQUAL(extent_of(GET(MPI_Datatype, MPI_Type_create_hvector, 2, 1, 24, MPI_LONG)), 28);
    EQUAL(extent_of(MPI_DOUBLE_INT), 12);
    MPI_File_write_all(file, (long[]){0x01020300 + rank, -2}, 2, MPI_LONG, &status);
    EQUAL(count_of(&status, MPI_LONG), 2);
    EQUAL(GET(MPI_Offset, MPI_File_get_position, file), 2);
    EQUAL(contents("converted", bytes, sizeof bytes), 8 * size);
    HOLDS(bytes + 4 * rank, 1, 2, 3, rank);
    HOLDS(bytes + 4 * (size + rank), 255, 255, 255, 254);
    MPI_File_read_at_all(file, 0, back, 3, MPI_LONG, &status);
    HOLDS(back, 0x01020300 + rank, -2, 99);
    EQUAL(count_of(&status, MPI_LONG), 2);

    /* The file ends inside the one element, whose last member is too large for external32. */
    long spread[5] = {0, 7, 0, 7, 1L << 40};
    MPI_Datatype sparse = committed(GET(MPI_Datatype, MPI_Type_vector, 3, 1, 2, MPI_LONG));
    MPI_File_read_at(file, 0, spread, 1, sparse, &status);
    HOLDS(spread, 0x01020300 + rank, 7, -2, 7, 1L << 40);
    EQUAL(GET(int, MPI_Get_elements, &status, sparse), 2);
}

/* In this representation an int is three decimal digits. */
static int digits_extent(MPI_Datatype type, MPI_Aint *extent, void *extra) {
    CHECK(extra == &state);
    calls++;
    *extent = type == MPI_INT ? 3 : MPI_UNDEFINED;
    return type == MPI_FLOAT ? MPI_ERR_TYPE : MPI_SUCCESS;
}

static int to_digits_c(void *user, MPI_Datatype type, MPI_Count count, void *text, MPI_Offset at,
                       void *extra) {
    CHECK(extra == &state && GET(int, MPI_Type_size, type) == sizeof(int));
    FOR(i, count) {
        int value = ((int *)user)[at + i];
        if (value > 999) return MPI_ERR_OTHER;
        FOR(digit, 3) ((char *)text)[3 * i + 2 - digit] = '0' + value % 10, value /= 10;
    }
    return MPI_SUCCESS;
}

static int from_digits_c(void *user, MPI_Datatype type, MPI_Count count, void *text, MPI_Offset at,
                         void *extra) {
    CHECK(extra == &state && GET(int, MPI_Type_size, type) == sizeof(int));
    FOR(i, count) ((int *)user)[at + i] = atoi(memcpy((char[4]){0}, (char *)text + 3 * i, 3));
    return MPI_SUCCESS;
}

static int to_digits(void *user, MPI_Datatype type, int count, void *text, MPI_Offset at, void *extra) {
    return to_digits_c(user, type, count, text, at, extra);
}

static int from_digits(void *user, MPI_Datatype type, int count, void *text, MPI_Offset at, void *extra) {
    return from_digits_c(user, type, count, text, at, extra);
}

static void registered(const char *name) {
    int back[3] = {-1, -1, -1};
    calls = 0;
    view_as(name, MPI_INT);
    EQUAL(calls, 0);
    MPI_File_write_all(file, INTS(120 + rank, 7), 2, MPI_INT, &status);
    EQUAL(count_of(&status, MPI_INT), 2);
    EQUAL(contents("converted", bytes, sizeof bytes), 6 * size);
    HOLDS(bytes + 3 * rank, '1', '2', '0' + rank);
    HOLDS(bytes + 3 * (size + rank), '0', '0', '7');

    MPI_Datatype fleeting = GET(MPI_Datatype, MPI_Type_dup, MPI_INT);
    MPI_Request request = GET(MPI_Request, MPI_File_iread_at_all, file, 0, back, 3, fleeting);
    MPI_Type_free(&fleeting);
    MPI_Wait(&request, &status);
    HOLDS(back, 120 + rank, 7, -1);
    EQUAL(count_of(&status, MPI_INT), 2);

    EQUAL(extent_of(GET(MPI_Datatype, MPI_Type_vector, 2, 1, 3, MPI_INT)), 12);
    FILE_FAILS(file, MPI_ERR_CONVERSION,
               MPI_File_write_all(file, INTS(rank ? 1 : 1000), 1, MPI_INT, IGNORED));
    FILE_FAILS(file, MPI_ERR_CONVERSION, MPI_File_get_type_extent(file, MPI_FLOAT, AINTS(0)));
    FILE_FAILS(file, MPI_ERR_VALUE_TOO_LARGE, MPI_File_get_type_extent(file, MPI_SHORT, AINTS(0)));
}

static int native_extent(MPI_Datatype type, MPI_Aint *extent, void *extra) {
    return MPI_Type_get_extent(type, AINTS(0), extent);
}

int main(void) {
    start_in_new_directory();
    file = opened("converted", NEW);
    external32();

    MPI_Register_datarep("digits", from_digits, to_digits, digits_extent, &state);
    MPI_Register_datarep_c("large digits", from_digits_c, to_digits_c, digits_extent, &state);
    registered("digits");
    registered("large digits");
    FILE_FAILS(MPI_FILE_NULL, MPI_ERR_DUP_DATAREP,
               MPI_Register_datarep("digits", NULL, NULL, native_extent, NULL));
    FILE_FAILS(MPI_FILE_NULL, MPI_ERR_DUP_DATAREP,
               MPI_Register_datarep("native", NULL, NULL, native_extent, NULL));
    FILE_FAILS(MPI_FILE_NULL, MPI_ERR_ARG, MPI_Register_datarep("other", NULL, NULL, NULL, NULL));

    MPI_Register_datarep("plain", MPI_CONVERSION_FN_NULL, MPI_CONVERSION_FN_NULL, native_extent, NULL);
    view_as("plain", MPI_INT);
    MPI_File_write(file, &rank, 1, MPI_INT, IGNORED);
    int ranks[8];
    contents("converted", ranks, sizeof ranks);
    IS_SEQUENCE(ranks, size, 0);
    MPI_File_close(&file);
    return finish();
}
