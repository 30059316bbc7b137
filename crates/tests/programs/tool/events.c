/* Events reach their callbacks in order, with their data, or are reported as dropped.
 * Ranks: 2 */
#include "tool.h"

typedef MPI_T_event_registration Registration;
typedef struct {
    int raised, dropped, freed;
    uint64_t last[3];
    MPI_Count time;
    MPI_T_event_instance instance;
} Log;

static void on_event(MPI_T_event_instance instance, Registration registration, MPI_T_cb_safety safety,
                     void *data) {
    Log *log = data;
    CHECK(safety == MPI_T_CB_REQUIRE_NONE && !log->freed);
    OK(MPI_T_event_copy(instance, log->last));
    EQUAL(ASK(uint64_t, MPI_T_event_read, instance, 0), log->last[0]);
    REFUSES(INVALID_INDEX, MPI_T_event_read(instance, 3, log->last));
    int source = ASK(int, MPI_T_event_get_source, instance);
    MPI_Count time = ASK(MPI_Count, MPI_T_event_get_timestamp, instance);
    CHECK(log->time <= time && time <= ASK(MPI_Count, MPI_T_source_get_timestamp, source));
    log->raised++, log->time = time, log->instance = instance;
}

static void on_dropped(MPI_Count count, Registration registration, int source, MPI_T_cb_safety safety,
                       void *data) {
    EQUAL(source, 0);
    ((Log *)data)->dropped += count;
}

static void on_free(Registration registration, MPI_T_cb_safety safety, void *data) { ((Log *)data)->freed++; }

static Registration listen(const char *name, MPI_Comm comm, MPI_T_event_cb_function *callback, Log *log) {
    int index = ASK(int, MPI_T_event_get_index, name);
    Registration registration = ASK(Registration, MPI_T_event_handle_alloc, index, &comm, MPI_INFO_NULL);
    OK(MPI_T_event_register_callback(registration, MPI_T_CB_REQUIRE_THREAD_SAFE, MPI_INFO_NULL, log,
                                     callback));
    return registration;
}

static void holds_no_hints(MPI_Info info) {
    EQUAL(GET(int, MPI_Info_get_nkeys, info), 0);
    MPI_Info_free(&info);
}

static void source(void) {
    char name[20];
    MPI_T_source_order order;
    MPI_Count rate, most;
    EQUAL(ASK(int, MPI_T_source_get_num), 1);
    holds_no_hints(ASK(MPI_Info, MPI_T_source_get_info, 0, TEXT(name), NULL, NULL, &order, &rate, &most));
    CHECK(!strcmp(name, "engine") && order == MPI_T_SOURCE_ORDERED && most == INT64_MAX);
    double before = MPI_Wtime(), now = (double)ASK(MPI_Count, MPI_T_source_get_timestamp, 0) / rate;
    CHECK(before - 1e-6 <= now && now <= MPI_Wtime() + 1e-6);
    REFUSES(INVALID_INDEX, MPI_T_source_get_timestamp(1, &most));
}

static void callbacks(void) {
    Log log = {.time = ASK(MPI_Count, MPI_T_source_get_timestamp, 0)}, lower = {};
    Registration it = listen("message_unexpected", SELF, on_event, &log);
    pile_up(4, SELF), clear_away(4, SELF), pile_up(2, WORLD), clear_away(2, WORLD);
    EQUAL(log.raised, 4);
    HOLDS(log.last, 0, 4, sizeof(int));
    REFUSES(INVALID_HANDLE, MPI_T_event_copy(log.instance, log.last));

    OK(MPI_T_event_register_callback(it, MPI_T_CB_REQUIRE_NONE, MPI_INFO_NULL, &lower, on_event));
    pile_up(2, SELF), clear_away(2, SELF);
    OK(MPI_T_event_register_callback(it, MPI_T_CB_REQUIRE_NONE, MPI_INFO_NULL, NULL, NULL));
    pile_up(1, SELF), clear_away(1, SELF);
    CHECK(log.raised == 5 && lower.raised == 2);
    REFUSES(INVALID, MPI_T_event_register_callback(it, -1, MPI_INFO_NULL, NULL, on_event));

    MPI_Info hints = info_with("colour", "red");
    OK(MPI_T_event_handle_set_info(it, hints));
    OK(MPI_T_event_callback_set_info(it, MPI_T_CB_REQUIRE_THREAD_SAFE, hints));
    holds_no_hints(ASK(MPI_Info, MPI_T_event_handle_get_info, it));
    holds_no_hints(ASK(MPI_Info, MPI_T_event_callback_get_info, it, MPI_T_CB_REQUIRE_THREAD_SAFE));

    OK(MPI_T_event_handle_free(it, &log, on_free));
    pile_up(1, SELF), clear_away(1, SELF);
    CHECK(log.raised == 5 && log.freed == 1);
    REFUSES(INVALID_HANDLE, MPI_T_event_handle_set_info(it, hints));
    REFUSES(INVALID_HANDLE, MPI_T_event_handle_free(it, &log, on_free));
    REFUSES(INVALID, MPI_T_event_handle_alloc(0, &(MPI_Comm){MPI_COMM_NULL}, MPI_INFO_NULL, &it));
}

static void leave(MPI_T_event_instance instance, Registration registration, MPI_T_cb_safety safety,
                  void *log) {
    OK(MPI_T_event_handle_free(registration, log, on_free));
    on_event(instance, registration, safety, log);
}

/* No event is raised while a callback runs, so this one overfills the buffer. */
static void flood(MPI_T_event_instance instance, Registration registration, MPI_T_cb_safety safety,
                  void *log) {
    on_event(instance, registration, safety, log);
    if (((Log *)log)->raised == 1) clear_away(1, SELF), pile_up(5000, SELF), clear_away(5000, SELF);
}

static void calls_from_callbacks(void) {
    Log left = {}, flooded = {};
    listen("message_unexpected", SELF, leave, &left);
    pile_up(3, SELF), clear_away(3, SELF);
    CHECK(left.raised == 1 && left.freed == 1);

    Registration it = listen("message_unexpected", SELF, flood, &flooded);
    OK(MPI_T_event_set_dropped_handler(it, on_dropped));
    send_int(0, 0, 1, SELF);
    while (!flooded.raised) MPI_Iprobe(0, 0, SELF, &(int){0}, MPI_STATUS_IGNORE);
    OK(MPI_T_event_handle_free(it, NULL, NULL));
    CHECK(flooded.raised == 1 + 4096 && flooded.dropped == 5000 - 4096);
}

int main(void) {
    static Log slept, paused;
    start_tools();
    listen("slept", MPI_COMM_NULL, on_event, &slept),
        listen("sender_paused", MPI_COMM_NULL, on_event, &paused);
    start();
    if (rank == 0) {
        source(), callbacks(), calls_from_callbacks();
        OK(MPI_T_cvar_write(control("TUTTI_BUFFER_LIMIT"), &(uint64_t){0}));
        /* Rank 1 answers ever more slowly, until this rank has slept over it. */
        for (int delay = 10000; !slept.raised || !paused.raised; delay *= 2) {
            send_int(delay, 1, 0, WORLD);
            MPI_Probe(1, 0, WORLD, MPI_STATUS_IGNORE), receive_int(1, 0, WORLD);
        }
        send_int(0, 1, 0, WORLD);
        CHECK(slept.last[0] > 0 && paused.last[0] == 1 && paused.last[1] > 0);
    }
    for (int delay; rank == 1 && (delay = receive_int(0, 0, WORLD));) usleep(delay), send_int(0, 0, 0, WORLD);
    MPI_Finalize();
    return MPI_T_finalize();
}
