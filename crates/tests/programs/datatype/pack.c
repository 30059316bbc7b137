/* Packing, external32, absolute addresses, and long scattered messages whose types are freed in flight.
 * Ranks: 1 2 */
#include "check.h"

typedef struct {
    char letter;
    double weight;
    short pair[2];
} Record;
static const Record RECORDS[2] = {{'a', 1.0, {1, 2}}, {'b', -2.0, {3, -4}}};

static MPI_Datatype record_type(MPI_Aint base) {
    MPI_Aint offsets[] = {base, MPI_Aint_add(base, offsetof(Record, weight)),
                          MPI_Aint_add(base, offsetof(Record, pair))};
    return committed(GET(MPI_Datatype, MPI_Type_create_struct, 3, INTS(1, 1, 2), offsets,
                         TYPES(MPI_CHAR, MPI_DOUBLE, MPI_SHORT)));
}

static void check_records(Record *got) {
    FOR(i, 2)
        CHECK(got[i].letter == RECORDS[i].letter && got[i].weight == RECORDS[i].weight &&
              !memcmp(got[i].pair, RECORDS[i].pair, sizeof got[i].pair));
    memset(got, 0, sizeof RECORDS);
}

#define ROUND_TRIP(Number, suffix)                                                                       \
    do {                                                                                                 \
        Number end = 0, at = 0;                                                                          \
        FOR(i, 2) MPI_Pack##suffix(&RECORDS[i], 1, type, packed, sizeof packed, &end, WORLD);            \
        CHECK(end >= 26 && end <= GET(Number, MPI_Pack_size##suffix, 2, type, WORLD));                   \
        MPI_Unpack##suffix(packed, end, &at, got, 2, type, WORLD), CHECK(at == end), check_records(got); \
        MPI_Sendrecv(packed, end, MPI_PACKED, next_rank(), 0, got, 2, type, previous_rank(), 0, WORLD,   \
                     MPI_STATUS_IGNORE);                                                                 \
        check_records(got);                                                                              \
    } while (0)

#define EXTERNAL_ROUND_TRIP(Number, suffix)                                                           \
    do {                                                                                              \
        Number end = 0, at = 0;                                                                       \
        MPI_Pack_external##suffix("external32", RECORDS, 2, type, packed, sizeof packed, &end);       \
        CHECK(end == 26 && GET(Number, MPI_Pack_external_size##suffix, "external32", 2, type) == 26); \
        HOLDS(packed, 'a', 0x3f, 0xf0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 2, 'b', 0xc0);                      \
        MPI_Unpack_external##suffix("external32", packed, end, &at, got, 2, type);                    \
        CHECK(at == end), check_records(got);                                                         \
    } while (0)

static void packing(void) {
    unsigned char packed[100];
    Record got[2] = {0};
    MPI_Datatype type = record_type(0);
    ROUND_TRIP(int, );
    ROUND_TRIP(MPI_Count, _c);
    EXTERNAL_ROUND_TRIP(MPI_Aint, );
    EXTERNAL_ROUND_TRIP(MPI_Count, _c);
    FAILS(MPI_ERR_TRUNCATE, MPI_Pack(RECORDS, 2, type, packed, 25, INTS(0), WORLD));
    FAILS(MPI_ERR_ARG, MPI_Unpack(packed, 26, INTS(-1), got, 1, type, WORLD));
    FAILS(MPI_ERR_UNSUPPORTED_DATAREP, MPI_Pack_external_size("native", 1, type, AINTS(0)));
    EQUAL(GET(int, MPI_Pack_size, INT_MAX, type, WORLD), MPI_UNDEFINED);

    /* external32 has its own sizes: a long takes 4 bytes, and a long double is IEEE quadruple. */
    long number;
    MPI_Pack_external("external32", &(long){-2}, 1, MPI_LONG, packed, 4, AINTS(0));
    MPI_Unpack_external("external32", packed, 4, AINTS(0), &number, 1, MPI_LONG);
    CHECK(packed[3] == 0xfe && number == -2);
    MPI_Pack_external("external32", &(long double){1.5}, 1, MPI_LONG_DOUBLE, packed, 16, AINTS(0));
    HOLDS(packed, 0x3f, 0xff, 0x80, 0);

    MPI_Aint address = GET(MPI_Aint, MPI_Get_address, got);
    EQUAL(MPI_Aint_diff(GET(MPI_Aint, MPI_Get_address, got + 1), address), sizeof(Record));
    MPI_Datatype absolute = record_type(address);
    MPI_Status status = GET(MPI_Status, MPI_Sendrecv, RECORDS, 2, type, next_rank(), 0, MPI_BOTTOM, 2,
                            absolute, previous_rank(), 0, WORLD);
    check_records(got);
    EQUAL(GET(int, MPI_Get_elements, &status, absolute), 8);
    MPI_Type_free(&type), MPI_Type_free(&absolute);
}

/* Runs of 3 on one side and of 5 on the other, so that no fragment boundary suits both. */
static void scattered(void) {
    enum { TOTAL = 15 * 40000 };
    int *out = sequence(TOTAL / 3 * 4, 0), *in = calloc(TOTAL / 5 * 7, sizeof *in);
    MPI_Datatype threes = committed(GET(MPI_Datatype, MPI_Type_vector, TOTAL / 3, 3, 4, MPI_INT));
    MPI_Datatype fives = committed(GET(MPI_Datatype, MPI_Type_vector, TOTAL / 5, 5, 7, MPI_INT));
    MPI_Request sent = GET(MPI_Request, MPI_Isend, out, 1, threes, next_rank(), 0, WORLD);
    MPI_Request received = GET(MPI_Request, MPI_Recv_init, in, 1, fives, previous_rank(), 0, WORLD);
    MPI_Type_free(&threes), MPI_Type_free(&fives);
    MPI_Start(&received), await(&sent), await(&received), MPI_Request_free(&received);
    FOR(i, TOTAL) EQUAL(in[i / 5 * 7 + i % 5], i / 3 * 4 + i % 3);
    FOR(i, TOTAL / 5) HOLDS(in + 7 * i + 5, 0, 0);
}

int main(void) {
    start();
    scattered();
    packing();
    return MPI_Finalize();
}
