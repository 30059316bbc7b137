/* Opening, resizing, closing and deleting files; their hints, groups and handles.
 * Ranks: alone 3 */
#include "files.h"

static MPI_Offset size_now(MPI_File file) { return GET(MPI_Offset, MPI_File_get_size, file); }
static bool exists(const char *name) { return access(name, F_OK) == 0; }

static void lifetime(void) {
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_split, WORLD, 0, -rank);
    int amode = MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_WRONLY | MPI_MODE_UNIQUE_OPEN;
    MPI_File file = GET(MPI_File, MPI_File_open, comm, "ufs:a:b", amode, MPI_INFO_NULL);
    MPI_Comm_free(&comm);
    CHECK(exists("a:b"));
    EQUAL(GET(int, MPI_File_get_amode, file), amode);
    EQUAL(GET(int, MPI_Group_rank, GET(MPI_Group, MPI_File_get_group, file)), size - 1 - rank);
    EQUAL(MPI_File_fromint(MPI_File_toint(file)), file);
    EQUAL(MPI_File_f2c(MPI_File_c2f(file)), file);
    MPI_File_write_ordered(file, &rank, 1, MPI_INT, IGNORED);
    MPI_File_sync(file);
    int ranks[8];
    EQUAL(contents("a:b", ranks, sizeof ranks), size * sizeof(int));
    FOR(i, size) EQUAL(ranks[i], size - 1 - i);
    MPI_File_close(&file);
    EQUAL(file, MPI_FILE_NULL);

    file = opened("a:b", MPI_MODE_RDWR | MPI_MODE_APPEND);
    EQUAL(GET(MPI_Offset, MPI_File_get_position, file), size * sizeof(int));
    EQUAL(GET(MPI_Offset, MPI_File_get_position_shared, file), size * sizeof(int));
    MPI_File_close(&file);
    if (rank == 0) MPI_File_delete("NFS:a:b", MPI_INFO_NULL);
    MPI_Barrier(WORLD);
    CHECK(!exists("a:b"));

    file = opened("doomed", NEW);
    CHECK(chdir("/") == 0);
    MPI_File_close(&file);
    CHECK(chdir(directory) == 0 && !exists("doomed"));

    /* Other MPIs mind neither a mode that is not a file's, nor that the file has gone already. */
    file = opened("doomed", NEW | MPI_MODE_NOCHECK);
    if (rank == 0) MPI_File_delete("doomed", MPI_INFO_NULL);
    MPI_File_close(&file);
}

static void sizes(void) {
    MPI_File file = opened("sized", NEW);
    EQUAL(size_now(file), 0);
    fill("sized", "abcdef", 6);
    MPI_File_set_size(file, 5L << 30);
    EQUAL(size_now(file), 5L << 30);
    MPI_File_set_size(file, 3);
    MPI_File_preallocate(file, 0);
    MPI_File_preallocate(file, 2);
    EQUAL(size_now(file), 3);
    MPI_File_preallocate(file, 1 << 20);
    EQUAL(size_now(file), 1 << 20);
    struct stat facts;
    CHECK(stat("sized", &facts) == 0 && facts.st_blocks * 512 >= 1 << 20);
    char text[8];
    contents("sized", text, sizeof text);
    EQUAL_TEXT(text, "abc");
    MPI_File_close(&file);
}

static const char *hint(MPI_File file, const char *key) {
    return value_of(GET(MPI_Info, MPI_File_get_info, file), key);
}

static void hints(void) {
    MPI_Info info = info_with("file_perm", "0600");
    MPI_Info_set(info, "cb_nodes", " 1 ");
    MPI_Info_set(info, "cb_buffer_size", "-5");
    MPI_Info_set(info, "filename", "other");
    MPI_Info_set(info, "unheard_of", "1");
    MPI_Info_set(info, "striping_factor", "4");
    MPI_File file = GET(MPI_File, MPI_File_open, WORLD, "hinted", NEW, info);
    struct stat facts;
    CHECK(stat("hinted", &facts) == 0 && (facts.st_mode & 0777) == 0600);
    EQUAL_TEXT(hint(file, "file_perm"), "0600");
    EQUAL_TEXT(hint(file, "filename"), "hinted");
    EQUAL_TEXT(hint(file, "unheard_of"), "(unset)");
    EQUAL_TEXT(hint(file, "striping_factor"), "(unset)");
    CHECK(strstr(hint(file, "mpi_memory_alloc_kinds"), "system"));
    CHECK(atoi(hint(file, "cb_buffer_size")) > 0);
    EQUAL_TEXT(hint(file, "collective_buffering"), "true");

    MPI_File_set_info(file, info_with("cb_buffer_size", rank == 0 ? "4096" : "1"));
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", info_with("collective_buffering", "false"));
    EQUAL_TEXT(hint(file, "cb_nodes"), "1");
    EQUAL_TEXT(hint(file, "cb_buffer_size"), "4096");
    EQUAL_TEXT(hint(file, "collective_buffering"), "false");
    MPI_File_set_info(file, info_with("cb_nodes", "1000"));
    EQUAL(atoi(hint(file, "cb_nodes")), size);

    /* Where the file system does not tell of its stripes, the hint aligns the buffers. */
    EQUAL_TEXT(hint(file, "striping_unit"), "(unset)");
    MPI_File_set_info(file, info_with("striping_unit", "1536"));
    EQUAL_TEXT(hint(file, "striping_unit"), "1536");
    EQUAL_TEXT(hint(file, "cb_buffer_size"), "3072");
    MPI_File_close(&file);
}

int main(void) {
    start_in_new_directory();
    lifetime();
    sizes();
    hints();
    return finish();
}
