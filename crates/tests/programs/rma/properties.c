/* What a window knows about itself: memory, attributes, name, hints, error handler and integer handles.
 * Needs shared memory.
 * Ranks: alone 3
 */
#include "window.h"

static void *attribute(int keyval) {
    void *value;
    CHECK(GET(int, MPI_Win_get_attr, win, keyval, &value));
    return value;
}

static void predefined_attributes(enum Way way) {
    int flavors[] = {MPI_WIN_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_SHARED, MPI_WIN_FLAVOR_ALLOCATE,
                     MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_DYNAMIC};
    EQUAL(attribute(MPI_WIN_BASE), way == DYNAMIC ? MPI_BOTTOM : local);
    EQUAL(*(MPI_Aint *)attribute(MPI_WIN_SIZE), way == DYNAMIC ? 0 : 12);
    EQUAL(*(int *)attribute(MPI_WIN_DISP_UNIT), way == DYNAMIC ? 1 : 4);
    EQUAL(*(int *)attribute(MPI_WIN_CREATE_FLAVOR), flavors[way]);
    EQUAL(*(int *)attribute(MPI_WIN_MODEL), MPI_WIN_UNIFIED);
}

static int count_deletion(MPI_Win window, int keyval, void *value, void *deletions) {
    EQUAL(window, win);
    *(long *)deletions += (long)value;
    return MPI_SUCCESS;
}

static void own_attributes_and_close(void) {
    int keyval;
    long deleted = 0;
    void *value;
    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, count_deletion, &keyval, &deleted);
    MPI_Win_set_attr(win, keyval, (void *)3);
    EQUAL(attribute(keyval), 3);
    MPI_Win_delete_attr(win, keyval);
    CHECK(deleted == 3 && !GET(int, MPI_Win_get_attr, win, keyval, &value));
    MPI_Win_set_attr(win, keyval, (void *)4);
    MPI_Win_free_keyval(&keyval);
    EQUAL(keyval, MPI_KEYVAL_INVALID);
    close_window();
    EQUAL(deleted, 7);
}

static int last_code;
static void remember(MPI_Win *window, int *code, ...) { last_code = *window == win ? *code : -1; }

static void handles(void) {
    char name[MPI_MAX_OBJECT_NAME];
    EQUAL(GET(int, MPI_Win_get_name, win, name), 0);
    MPI_Win_set_name(win, "halo");
    EQUAL(GET(int, MPI_Win_get_name, win, name), 4);
    EQUAL_TEXT(name, "halo");
    EQUAL(MPI_Win_fromint(MPI_Win_toint(win)), win);
    EQUAL(MPI_Win_f2c(MPI_Win_c2f(win)), win);
    MPI_Group group = GET(MPI_Group, MPI_Win_get_group, win);
    EQUAL(GET(int, MPI_Group_rank, group), rank);
    MPI_Group_free(&group);

    EQUAL(GET(MPI_Errhandler, MPI_Win_get_errhandler, win), MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler handler = GET(MPI_Errhandler, MPI_Win_create_errhandler, remember);
    MPI_Win_set_errhandler(win, handler), MPI_Errhandler_free(&handler);
    MPI_Win_call_errhandler(win, MPI_ERR_OTHER);
    EQUAL(last_code, MPI_ERR_OTHER);
    MPI_Win_complete(win);
    EQUAL(last_code, MPI_ERR_RMA_SYNC);
}

static void hints(enum Way way) {
    MPI_Info info = info_with("accumulate_ordering", "rar,waw");
    MPI_Info_set(info, "accumulate_ops", "nonsense"), MPI_Info_set(info, "unknown", "true");
    MPI_Win_set_info(win, info), MPI_Info_free(&info);
    MPI_Win_get_info(win, &info);
    EQUAL_TEXT(value_of(info, "accumulate_ordering"), "rar,waw");
    EQUAL_TEXT(value_of(info, "accumulate_ops"), "same_op_no_op");
    EQUAL_TEXT(value_of(info, "mpi_memory_alloc_kinds"), "mpi,system");
    EQUAL_TEXT(value_of(info, "unknown"), "(unset)");
    bool is_near = way < BY_MESSAGES || (way == HEAPED && size > 1);
    EQUAL_TEXT(value_of(info, "tutti_messages"), is_near ? "false" : "true");
    MPI_Info_free(&info);
}

/* Rank r has r ints, so rank 0 has none. */
static void shared_memory(bool large) {
    int *first, *theirs, unit;
    MPI_Aint bytes, wide_unit;
    EITHER(large, MPI_Win_allocate_shared, rank * sizeof(int), 1 + rank, MPI_INFO_NULL, WORLD, &local, &win);
    FOR(i, rank) local[i] = rank;
    MPI_Win_fence(0, win);
    MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, &first);
    EQUAL(bytes, size > 1 ? 4 : 0);
    for (int other = 1; other < size; other++) {
        MPI_Win_shared_query_c(win, other, &bytes, &wide_unit, &theirs);
        CHECK(bytes == 4 * other && wide_unit == 1 + other && theirs == first + other * (other - 1) / 2);
        EQUAL(theirs[other - 1], other);
    }
    MPI_Win_free(&win);
}

static void alignment_and_twins(const char *messages) {
    MPI_Info info = info_with("mpi_minimum_memory_alignment", "1048576");
    MPI_Info_set(info, "tutti_messages", messages);
    MPI_Win_allocate_c((1 << 20) + 4, 2, info, WORLD, &local, &win);
    CHECK((uintptr_t)local % (1 << 20) == 0 && *(int *)attribute(MPI_WIN_DISP_UNIT) == 2);
    local[1 << 18] = rank;
    int value = -1;
    MPI_Win view;
    MPI_Win_create_c(local, (1 << 20) + 4, 1 << 20, info, WORLD, &view);
    MPI_Win_fence(0, view);
    MPI_Get(&value, 1, MPI_INT, next_rank(), 1, 1, MPI_INT, view);
    MPI_Win_fence(0, view);
    EQUAL(value, next_rank());
    MPI_Win_free(&view), MPI_Win_free(&win), MPI_Info_free(&info);
}

int main(void) {
    start();
    EACH_WAY(way) {
        open_window(way, 3);
        predefined_attributes(way), handles(), hints(way), own_attributes_and_close();
    }
    FOR(large, 2) shared_memory(large);
    alignment_and_twins("false"), alignment_and_twins("true");
    return MPI_Finalize();
}
