/* Sessions from several threads at once, their hints, and where their constructors raise errors.
 * Ranks: alone 4 */
#include "check.h"

static MPI_Group part_of(MPI_Group world, int first, int last) {
    return GET(MPI_Group, MPI_Group_range_incl, world, 1, (int[][3]){{first, last, 1}});
}

static void *use_sessions(void *tag) {
    FOR(i, 20) {
        MPI_Session session = GET(MPI_Session, MPI_Session_init, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL);
        MPI_Group world = GET(MPI_Group, MPI_Group_from_session_pset, session, "MPI://world");
        MPI_Comm comm =
            GET(MPI_Comm, MPI_Comm_create_from_group, world, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL);
        int count = size_of(comm), mark = *(char *)tag, is_first = rank_in(comm) == 0;
        EQUAL(sum_over(comm, mark), count * mark);
        if (count > 1) {
            MPI_Group sides[] = {part_of(world, 1, count - 1), part_of(world, 0, 0)};
            MPI_Group remote = rank_in(comm) < 2 ? sides[!is_first] : MPI_GROUP_NULL; /* for leaders only */
            MPI_Comm inter = GET(MPI_Comm, MPI_Intercomm_create_from_groups, sides[is_first], 0, remote, 0,
                                 tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL);
            EQUAL(sum_over(inter, mark), (is_first ? count - 1 : 1) * mark);
            MPI_Comm_disconnect(&inter), MPI_Group_free(&sides[0]), MPI_Group_free(&sides[1]);
        }
        MPI_Comm_disconnect(&comm), MPI_Group_free(&world), MPI_Session_finalize(&session);
    }
    return NULL;
}

static int raised;
static void on_session(MPI_Session *session, int *code, ...) {
    raised = *session == MPI_SESSION_NULL ? *code : -1;
}
static void on_comm(MPI_Comm *comm, int *code, ...) { raised = *comm == MPI_COMM_NULL ? *code : -1; }

static void hints_and_errors(void) {
    const char *kinds = "mpi_memory_alloc_kinds", *asserted = "mpi_assert_memory_alloc_kinds";
    MPI_Info hints = info_with(kinds, "cuda:device, mpi:win_allocate,system");
    MPI_Info_set(hints, "thread_level", "mpi_thread_funneled"), MPI_Info_set(hints, asserted, "system");
    MPI_Session session = GET(MPI_Session, MPI_Session_init, hints, MPI_ERRORS_ARE_FATAL), other;
    MPI_Group own = GET(MPI_Group, MPI_Group_from_session_pset, session, "mpi://SELF");
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_create_from_group, own, "", hints, MPI_ERRORS_ARE_FATAL);
    MPI_Info granted = GET(MPI_Info, MPI_Session_get_info, session),
             used = GET(MPI_Info, MPI_Comm_get_info, comm);
    EQUAL_TEXT(value_of(granted, "thread_level"), "MPI_THREAD_FUNNELED");
    EQUAL_TEXT(value_of(granted, kinds), "mpi,system,mpi:win_allocate");
    EQUAL_TEXT(value_of(used, kinds), "mpi,system,mpi:win_allocate");
    EQUAL_TEXT(value_of(used, asserted), "system");
    EQUAL_TEXT(value_of(MPI_INFO_ENV, kinds), "mpi,system");

    MPI_Errhandler for_sessions = GET(MPI_Errhandler, MPI_Session_create_errhandler, on_session);
    MPI_Errhandler for_comms = GET(MPI_Errhandler, MPI_Comm_create_errhandler, on_comm);
    EQUAL(MPI_Session_init((MPI_Info)own, for_sessions, &other), MPI_ERR_INFO);
    EQUAL(raised, MPI_ERR_INFO);
    EQUAL(MPI_Comm_create_from_group(MPI_GROUP_NULL, "", MPI_INFO_NULL, for_comms, &comm), MPI_ERR_GROUP);
    EQUAL(raised, MPI_ERR_GROUP);
    EQUAL(MPI_Comm_create_from_group(own, NULL, MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm), MPI_ERR_ARG);
    EQUAL(GET(MPI_Comm, MPI_Comm_create_from_group, MPI_GROUP_EMPTY, "", MPI_INFO_NULL, for_comms),
          MPI_COMM_NULL);
    EQUAL(GET(MPI_Comm, MPI_Intercomm_create_from_groups, own, 0, MPI_GROUP_EMPTY, 0, "", MPI_INFO_NULL,
              for_comms),
          MPI_COMM_NULL);
    MPI_Session_finalize(&session);
}

int main(void) {
    char *tags[] = {"a", "b", "c", "d"};
    pthread_t threads[LENGTH(tags)];
    FOR(i, LENGTH(tags)) pthread_create(&threads[i], NULL, use_sessions, tags[i]);
    FOR(i, LENGTH(tags)) pthread_join(threads[i], NULL);
    hints_and_errors();
}
