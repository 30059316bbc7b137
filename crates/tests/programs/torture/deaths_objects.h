/* The rounds of deaths.c that use windows and files. None agrees before it uses or frees one. */
#pragma once
#include "deaths_messages.h"

typedef struct {
    MPI_Win win;
    int *base, length;
    bool is_own; /* whether the program has allocated the memory */
} Window;

/* Its numbers start as 0. */
static bool open_window(Window *it, int length) {
    *it = (Window){MPI_WIN_NULL, NULL, length, pick(2)};
    MPI_Aint bytes = length * sizeof(int);
    if (it->is_own) it->base = room(length);
    int error = it->is_own ? MPI_Win_create(it->base, bytes, sizeof(int), MPI_INFO_NULL, comm, &it->win)
                           : MPI_Win_allocate(bytes, sizeof(int), MPI_INFO_NULL, comm, &it->base, &it->win);
    if (!OK(error)) return it->win = MPI_WIN_NULL, false;
    MPI_Win_set_errhandler(it->win, MPI_ERRORS_RETURN);
    memset(it->base, 0, bytes);
    return OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, it->win));
}

static bool close_window(Window *it, bool is_well) {
    if (it->win != MPI_WIN_NULL) is_well &= OK(MPI_Win_free(&it->win));
    CHECK(it->win == MPI_WIN_NULL);
    if (it->is_own) retire(it->base, it->length, is_well);
    return is_well;
}

static bool fences(void) {
    Window it;
    int length = 1 + pick_length(LONGEST / 2);
    bool is_well = open_window(&it, length) && OK(MPI_Win_fence(0, it.win));
    int *out = sequence(length, first_of(me, after(me))), *in = room(length);
    is_well = is_well && OK(MPI_Put(out, length, MPI_INT, after(me), 0, length, MPI_INT, it.win)) &&
              OK(MPI_Win_fence(0, it.win));
    if (is_well) IS_SEQUENCE(it.base, length, first_of(before(me), me));
    is_well = is_well && OK(MPI_Get(in, length, MPI_INT, after(me), 0, length, MPI_INT, it.win)) &&
              OK(MPI_Win_fence(0, it.win));
    if (is_well) IS_SEQUENCE(in, length, first_of(me, after(me)));
    retire(in, length, is_well), retire(out, length, is_well);
    return close_window(&it, is_well);
}

static bool exposures(void) {
    Window it;
    int length = 1 + pick_length(LONGEST / 4), *out = sequence(length, me);
    MPI_Group all = GET(MPI_Group, MPI_Comm_group, comm);
    MPI_Group origin = GET(MPI_Group, MPI_Group_incl, all, 1, INTS(before(me)));
    MPI_Group target = GET(MPI_Group, MPI_Group_incl, all, 1, INTS(after(me)));
    bool is_well = open_window(&it, length);
    for (int turn = 1; turn <= TURNS && is_well; turn++) {
        is_well = OK(MPI_Win_post(origin, 0, it.win)) && OK(MPI_Win_start(target, 0, it.win)) &&
                  OK(MPI_Accumulate(out, length, MPI_INT, after(me), 0, length, MPI_INT, MPI_SUM, it.win)) &&
                  OK(MPI_Win_complete(it.win)) && OK(MPI_Win_wait(it.win));
        if (is_well)
            FOR(i, length) EQUAL(it.base[i], turn * (before(me) + i));
    }
    FOR(i, 3) MPI_Group_free((MPI_Group *[]){&all, &origin, &target}[i]);
    retire(out, length, is_well);
    return close_window(&it, is_well);
}

/* All contend for one rank's lock, and go on while others die with it. */
static bool locks(void) {
    Window it;
    int length = 1 + pick_length(LONGEST / 16), target = pick(count), *out = sequence(length, me),
        *in = room(length);
    bool is_well = open_window(&it, length);
    for (int turn = 0; turn < 2 * TURNS && is_well; turn++) {
        bool is_writer = (turn + me) % 4;
        if (!(is_well =
                  OK(MPI_Win_lock(is_writer ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, target, 0, it.win))))
            break;
        is_well = !is_writer || (OK(MPI_Put(out, length, MPI_INT, target, 0, length, MPI_INT, it.win)) &&
                                 OK(MPI_Win_flush(target, it.win)));
        sched_yield();
        is_well = is_well && OK(MPI_Get(in, length, MPI_INT, target, 0, length, MPI_INT, it.win));
        is_well &= OK(MPI_Win_unlock(target, it.win));
        if (is_well && is_writer) IS_SEQUENCE(in, length, me);
    }
    retire(in, length, is_well), retire(out, length, is_well);
    return close_window(&it, is_well);
}

/* A long accumulate holds the lock of the atomics for long. The counter beside it never gives a number twice.
 */
static bool atomics(void) {
    Window it;
    int length = pick_length(LONGEST / 8), target = pick(count), *out = sequence(length, me), last = -1,
        ticket;
    bool is_well = open_window(&it, 1 + length) && OK(MPI_Win_lock_all(0, it.win));
    if (is_well) {
        for (int turn = 0; turn < 2 * TURNS && is_well; turn++, last = ticket) {
            is_well = OK(MPI_Accumulate(out, length, MPI_INT, target, 1, length, MPI_INT, MPI_SUM, it.win)) &&
                      OK(MPI_Fetch_and_op(&(int){1}, &ticket, MPI_INT, target, 0, MPI_SUM, it.win)) &&
                      OK(MPI_Win_flush(target, it.win));
            CHECK(!is_well || (last < ticket && ticket < 2 * TURNS * count));
        }
        is_well &= OK(MPI_Win_unlock_all(it.win));
    }
    is_well = is_well && OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, it.win));
    if (is_well && me == target) {
        EQUAL(it.base[0], 2 * TURNS * count);
        FOR(i, length) EQUAL(it.base[1 + i], 2 * TURNS * (count * (count - 1) / 2 + count * i));
    }
    retire(out, length, is_well);
    return close_window(&it, is_well);
}

static bool open_file(MPI_File *file) {
    char name[32];
    snprintf(name, sizeof name, "%llx", (unsigned long long)shared);
    int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    return OK(MPI_File_open(comm, name, mode, MPI_INFO_NULL, file)) || (*file = MPI_FILE_NULL, false);
}

static bool close_file(MPI_File *file, bool is_well) {
    if (*file != MPI_FILE_NULL) is_well &= OK(MPI_File_close(file));
    CHECK(*file == MPI_FILE_NULL);
    return is_well;
}

/* The ranks' numbers alternate in the file, so aggregators move them. */
static bool collective_io(void) {
    int length = 1 + pick_length(LONGEST / 16), *out = sequence(length, first_of(me, me)), *in = room(length);
    MPI_Datatype spaced =
        committed(GET(MPI_Datatype, MPI_Type_create_resized, MPI_INT, 0, count * sizeof(int)));
    MPI_File file;
    MPI_Request request;
    bool is_well =
        open_file(&file) &&
        OK(MPI_File_set_view(file, me * sizeof(int), MPI_INT, spaced, "native", MPI_INFO_NULL)) &&
        OK(MPI_File_write_all(file, out, length, MPI_INT, MPI_STATUS_IGNORE)) &&
        OK(MPI_File_set_view(file, after(me) * sizeof(int), MPI_INT, spaced, "native", MPI_INFO_NULL)) &&
        OK(MPI_File_iread_all(file, in, length, MPI_INT, &request)) &&
        OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    if (is_well) IS_SEQUENCE(in, length, first_of(after(me), after(me)));
    MPI_Type_free(&spaced);
    retire(in, length, is_well), retire(out, length, is_well);
    return close_file(&file, is_well);
}

static bool shared_pointer(void) {
    int length = 1 + pick_length(1000), *out = sequence(length, me), *in = room(length);
    MPI_File file;
    bool is_well = open_file(&file) && OK(MPI_File_set_atomicity(file, pick(2))) &&
                   OK(MPI_File_write_ordered(file, out, length, MPI_INT, MPI_STATUS_IGNORE));
    FOR(turn, TURNS)
        is_well = is_well && OK(MPI_File_write_shared(file, out, length, MPI_INT, MPI_STATUS_IGNORE));
    is_well = is_well && OK(MPI_File_seek_shared(file, 0, MPI_SEEK_SET));
    for (int turn = 0; turn <= TURNS && is_well; turn++) {
        is_well = OK(MPI_File_read_ordered(file, in, length, MPI_INT, MPI_STATUS_IGNORE));
        if (is_well) CHECK(turn ? 0 <= in[0] && in[0] < count : in[0] == me);
        if (is_well) IS_SEQUENCE(in, length, in[0]);
    }
    retire(in, length, is_well), retire(out, length, is_well);
    return close_file(&file, is_well);
}
