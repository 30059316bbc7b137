/* Start and finish, versions, timers, memory, and what the ABI says of itself.
 * Ranks: alone 2 */
#include "check.h"

static void phase_is(bool initialized, bool finalized) {
    int major, minor;
    char text[MPI_MAX_LIBRARY_VERSION_STRING];
    CHECK(GET(int, MPI_Initialized) == initialized && GET(int, MPI_Finalized) == finalized);
    MPI_Get_version(&major, &minor), CHECK(major == 5 && minor == 0);
    MPI_Abi_get_version(&major, &minor), CHECK(major == 1 && minor == 0);
    int length = GET(int, MPI_Get_library_version, text);
    CHECK(length > 0 && length == strlen(text));
    MPI_Info info = GET(MPI_Info, MPI_Abi_get_info);
    EQUAL(atoi(value_of(info, "mpi_aint_size")), sizeof(MPI_Aint));
    EQUAL(atoi(value_of(info, "mpi_count_size")), sizeof(MPI_Count));
    EQUAL(atoi(value_of(info, "mpi_offset_size")), sizeof(MPI_Offset));
    MPI_Info_free(&info);
}

static void machine(void) {
    char name[MPI_MAX_PROCESSOR_NAME], host[MPI_MAX_PROCESSOR_NAME], key[MPI_MAX_INFO_KEY], *memory;
    gethostname(host, sizeof host);
    EQUAL(GET(int, MPI_Get_processor_name, name), strlen(host));
    EQUAL_TEXT(name, host);

    double before = MPI_Wtime();
    usleep(20000);
    double elapsed = MPI_Wtime() - before;
    CHECK(elapsed > 0.019 && elapsed < 19 && MPI_Wtick() > 0 && MPI_Wtick() <= 1e-3);

    MPI_Alloc_mem(1 << 20, MPI_INFO_NULL, &memory);
    MPI_Bcast(memset(memory, rank + 1, 1 << 20), 1 << 20, MPI_CHAR, 0, WORLD);
    CHECK(memory[(1 << 20) - 1] == 1 && (uintptr_t)memory % _Alignof(max_align_t) == 0);
    EQUAL(MPI_Free_mem(memory), MPI_SUCCESS);
    FAILS(MPI_ERR_BASE, MPI_Free_mem(memory));
    MPI_Alloc_mem(1, info_with("mpi_minimum_memory_alignment", "65536"), &memory);
    EQUAL((uintptr_t)memory % 65536, 0);
    FAILS(MPI_ERR_INFO_VALUE, MPI_Alloc_mem(1, info_with("mpi_minimum_memory_alignment", "1000"), &memory));
    FAILS(MPI_ERR_NO_MEM, MPI_Alloc_mem(INTPTR_MAX / 2, MPI_INFO_NULL, &memory));

    MPI_Info hardware = GET(MPI_Info, MPI_Get_hw_resource_info);
    FOR(i, GET(int, MPI_Info_get_nkeys, hardware)) {
        MPI_Info_get_nthkey(hardware, i, key);
        CHECK(strstr(key, "://"));
        CHECK(!strcmp(value_of(hardware, key), "true") || !strcmp(value_of(hardware, key), "false"));
    }
    MPI_Info_free(&hardware);
    EQUAL(MPI_Pcontrol(1), MPI_SUCCESS);
}

/* The library may know Fortran already. Either way, once it does, it cannot be told again. */
static void fortran(void) {
    int yes, no;
    if (!GET(int, MPI_Abi_get_fortran_booleans, sizeof yes, &yes, &no))
        MPI_Abi_set_fortran_booleans(sizeof yes, INTS(1), INTS(0));
    CHECK(GET(int, MPI_Abi_get_fortran_booleans, sizeof yes, &yes, &no) && yes == 1 && no == 0);
    FAILS(MPI_ERR_ABI, MPI_Abi_set_fortran_booleans(sizeof yes, INTS(-1), INTS(0)));

    MPI_Info sizes = info_with("mpi_integer_size", "4");
    MPI_Info_set(sizes, "mpi_logical_size", "4"), MPI_Info_set(sizes, "mpi_real_size", "4");
    MPI_Info_set(sizes, "mpi_double_precision_size", "8");
    if (GET(MPI_Info, MPI_Abi_get_fortran_info) == MPI_INFO_NULL) MPI_Abi_set_fortran_info(sizes);
    EQUAL_TEXT(value_of(GET(MPI_Info, MPI_Abi_get_fortran_info), "mpi_integer_size"), "4");
    FAILS(MPI_ERR_ABI, MPI_Abi_set_fortran_info(sizes));
}

/* A predefined handle's integer is its own value; those of other handles lie outside that range. */
#define CONVERTS(Kind, predefined, made)                                                 \
    do {                                                                                 \
        __typeof__(predefined) handle = made;                                            \
        int number = MPI_##Kind##_toint(handle);                                         \
        CHECK((number < 0 || number > 4095) && MPI_##Kind##_fromint(number) == handle);  \
        CHECK(MPI_##Kind##_c2f(handle) == number && MPI_##Kind##_f2c(number) == handle); \
        EQUAL(MPI_##Kind##_toint(predefined), predefined);                               \
        EQUAL(MPI_##Kind##_fromint((intptr_t)predefined), predefined);                   \
    } while (0)

static void combine(void *from, void *to, int *length, MPI_Datatype *type) {}
static void ignore(MPI_Comm *comm, int *code, ...) {}

static void integers(void) {
    MPI_Session session = GET(MPI_Session, MPI_Session_init, MPI_INFO_NULL, MPI_ERRORS_RETURN);
    CONVERTS(Session, MPI_SESSION_NULL, session);
    MPI_Session_finalize(&session);
    CONVERTS(Comm, WORLD, GET(MPI_Comm, MPI_Comm_dup, WORLD));
    CONVERTS(Group, MPI_GROUP_EMPTY, GET(MPI_Group, MPI_Comm_group, WORLD));
    CONVERTS(Info, MPI_INFO_ENV, info_with("k", "v"));
    CONVERTS(Type, MPI_INT, GET(MPI_Datatype, MPI_Type_dup, MPI_INT));
    CONVERTS(Op, MPI_SUM, GET(MPI_Op, MPI_Op_create, combine, true));
    CONVERTS(Errhandler, MPI_ERRORS_RETURN, GET(MPI_Errhandler, MPI_Comm_create_errhandler, ignore));
    CONVERTS(Request, MPI_REQUEST_NULL, GET(MPI_Request, MPI_Send_init, &rank, 1, MPI_INT, 0, 0, SELF));

    MPI_Message message;
    MPI_Request sent = GET(MPI_Request, MPI_Isend, NULL, 0, MPI_INT, 0, 0, SELF);
    MPI_Mprobe(0, 0, SELF, &message, MPI_STATUS_IGNORE);
    CONVERTS(Message, MPI_MESSAGE_NO_PROC, message);
    MPI_Mrecv(NULL, 0, MPI_INT, &message, MPI_STATUS_IGNORE), await(&sent);
}

/* A status survives a trip through both of Fortran's forms, in either direction. */
static void statuses(void) {
    MPI_Fint array[2][MPI_F_STATUS_SIZE];
    MPI_F08_status record[2];
    MPI_Status back[2];
    MPI_Status status =
        GET(MPI_Status, MPI_Sendrecv, "abc", 3, MPI_CHAR, 0, 7, back, 9, MPI_CHAR, 0, 7, SELF);
    MPI_Status_c2f(&status, array[0]), MPI_Status_f2f08(array[0], record), MPI_Status_f082c(record, back);
    MPI_Status_c2f08(&status, record + 1), MPI_Status_f082f(record + 1, array[1]);
    MPI_Status_f2c(array[1], back + 1);
    FOR(i, 2) {
        CHECK(array[i][MPI_F_TAG] == 7 && record[i].MPI_TAG == 7 && back[i].MPI_TAG == 7);
        EQUAL(GET(int, MPI_Get_count, back + i, MPI_CHAR), 3);
    }
    FAILS(MPI_ERR_ARG, MPI_Status_c2f(MPI_STATUS_IGNORE, array[0]));
}

int main(void) {
    phase_is(false, false);
    start();
    phase_is(true, false);
    EQUAL(sum_over(WORLD, rank), size * (size - 1) / 2);
    machine();
    integers();
    statuses();
    fortran();
    FAILS(MPI_ERR_OTHER, MPI_Init(NULL, NULL));
    MPI_Finalize();
    phase_is(true, true);
}
