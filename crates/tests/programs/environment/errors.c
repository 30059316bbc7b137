/* Error strings, handlers, and the classes and codes that a user adds and removes.
 * Ranks: 1 */
#include "check.h"

static int calls, last_code;
static void *last_object;

static const char *string_of(int code) {
    static char text[MPI_MAX_ERROR_STRING];
    int length = GET(int, MPI_Error_string, code, text);
    EQUAL(length, strlen(text));
    return text;
}

static void on_comm(MPI_Comm *comm, int *code, ...) {
    calls++, last_code = GET(int, MPI_Error_class, *code), last_object = *comm;
    EQUAL(sum_over(*comm, 2), 2); /* a handler may call MPI */
}

static void on_session(MPI_Session *session, int *code, ...) {
    calls++, last_code = *code, last_object = *session;
}

static void was_raised(int class, void *object) {
    EQUAL(calls, 1);
    EQUAL(last_code, class);
    EQUAL(last_object, object);
    calls = 0;
}

static void handlers(void) {
    EQUAL(GET(MPI_Errhandler, MPI_Comm_get_errhandler, WORLD), MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler handler = GET(MPI_Errhandler, MPI_Comm_create_errhandler, on_comm);
    MPI_Comm_set_errhandler(WORLD, handler);
    MPI_Type_size(MPI_DATATYPE_NULL, INTS(0)); /* as before MPI 4.0, until SELF is given a handler */
    was_raised(MPI_ERR_TYPE, WORLD);
    MPI_Comm_set_errhandler(SELF, handler);
    MPI_Errhandler got = GET(MPI_Errhandler, MPI_Comm_get_errhandler, WORLD);
    EQUAL(got, handler);
    MPI_Errhandler_free(&got), MPI_Errhandler_free(&handler);
    EQUAL(handler, MPI_ERRHANDLER_NULL);

    MPI_Comm heir = GET(MPI_Comm, MPI_Comm_split, WORLD, 0, 0);
    EQUAL(GET(int, MPI_Error_class, MPI_Send(&rank, 1, MPI_INT, 0, -5, heir)), MPI_ERR_TAG);
    was_raised(MPI_ERR_TAG, heir);
    CHECK(strstr(string_of(MPI_ERR_TAG), "MPI_Send: tag is -5") && !strstr(string_of(MPI_ERR_RANK), "-5"));
    EQUAL(MPI_Comm_call_errhandler(WORLD, MPI_ERR_OTHER), MPI_SUCCESS);
    was_raised(MPI_ERR_OTHER, WORLD);
    MPI_Type_size(MPI_DATATYPE_NULL, INTS(0));
    was_raised(MPI_ERR_TYPE, SELF);

    /* A request's error goes to the communicator it was made on. */
    MPI_Request request = GET(MPI_Request, MPI_Irecv, NULL, 0, MPI_INT, 0, 0, heir);
    send_int(1, 0, 0, heir), await(&request);
    was_raised(MPI_ERR_TRUNCATE, heir);

    MPI_Session session = GET(MPI_Session, MPI_Session_init, MPI_INFO_NULL, MPI_ERRORS_RETURN);
    EQUAL(GET(MPI_Errhandler, MPI_Session_get_errhandler, session), MPI_ERRORS_RETURN);
    MPI_Session_create_errhandler(on_session, &handler);
    MPI_Session_set_errhandler(session, handler);
    MPI_Session_call_errhandler(session, MPI_ERR_ARG);
    was_raised(MPI_ERR_ARG, session);
    MPI_Comm_set_errhandler(heir, handler); /* made for another kind of object */
    CHECK(calls == 1 && (last_code == MPI_ERR_ERRHANDLER || last_code == MPI_ERR_ARG));
    MPI_Errhandler_free(&handler), MPI_Session_finalize(&session), MPI_Comm_free(&heir);
}

static void user_classes(void) {
    int class = GET(int, MPI_Add_error_class), code = GET(int, MPI_Add_error_code, class);
    int under_predefined = GET(int, MPI_Add_error_code, MPI_ERR_ARG);
    CHECK(class > MPI_ERR_LASTCODE && code != class && world_attribute(MPI_LASTUSEDCODE) >= class);
    CHECK(GET(int, MPI_Error_class, code) == class && GET(int, MPI_Error_class, class) == class);
    EQUAL(GET(int, MPI_Error_class, under_predefined), MPI_ERR_ARG);
    EQUAL_TEXT(string_of(code), "");
    MPI_Add_error_string(code, "first"), MPI_Add_error_string(code, "second");
    EQUAL_TEXT(string_of(code), "second");
    FAILS(MPI_ERR_ARG, MPI_Add_error_string(MPI_ERR_TAG, "mine"));
    FAILS(MPI_ERR_ARG, MPI_Remove_error_class(class)); /* it still has a code */
    FAILS(MPI_ERR_ARG, MPI_Remove_error_code(code));   /* it still has a string */

    MPI_Remove_error_string(code);
    EQUAL_TEXT(string_of(code), "");
    MPI_Remove_error_code(code);
    FAILS(MPI_ERR_ARG, MPI_Error_class(code, INTS(0)));
    MPI_Remove_error_class(class);
    FAILS(MPI_ERR_ARG, MPI_Add_error_code(class, &code));
    FAILS(MPI_ERR_ARG, MPI_Remove_error_class(MPI_ERR_TAG));
}

int main(void) {
    FOR(class, MPI_ERR_ABI + 1) CHECK(GET(int, MPI_Error_class, class) == class && *string_of(class));
    start();
    handlers();
    user_classes();
    return MPI_Finalize();
}
