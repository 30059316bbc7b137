/* Views: what they give back, seeking in them, and filetypes that are huge, empty, overlapping or wrong.
 * Ranks: alone 2 */
#include "files.h"

static MPI_File file;

static MPI_Offset after_seek(MPI_Offset offset, int whence) {
    MPI_File_seek(file, offset, whence);
    MPI_File_seek_shared(file, offset, whence);
    MPI_Offset position = GET(MPI_Offset, MPI_File_get_position, file);
    EQUAL(GET(MPI_Offset, MPI_File_get_position_shared, file), position);
    return position;
}

static MPI_Datatype two_blocks(int length, int first, int second) {
    return committed(GET(MPI_Datatype, MPI_Type_indexed, 2, INTS(length, 1), INTS(first, second), MPI_INT));
}

static void queries_and_seeks(void) {
    MPI_Offset disp;
    MPI_Datatype etype, filetype, pattern = resized(two_blocks(2, 1, 4), 24);
    char datarep[MPI_MAX_DATAREP_STRING];
    MPI_File_get_view(file, &disp, &etype, &filetype, datarep);
    CHECK(disp == 0 && etype == MPI_BYTE && filetype == MPI_BYTE);
    EQUAL_TEXT(datarep, "native");

    EQUAL(after_seek(5, MPI_SEEK_SET), 5);
    MPI_File_set_view(file, 10, MPI_INT, pattern, "internal", MPI_INFO_NULL);
    MPI_Type_free(&pattern);
    MPI_File_get_view(file, &disp, &etype, &filetype, datarep);
    CHECK(disp == 10 && etype == MPI_INT && GET(int, MPI_Type_size, filetype) == 12);
    EQUAL_TEXT(datarep, "internal");
    EQUAL(GET(MPI_Aint, MPI_File_get_type_extent, file, filetype), 24);
    EQUAL(GET(MPI_Count, MPI_File_get_type_extent_c, file, filetype), 24);
    MPI_Type_free(&filetype);

    int places[] = {14, 18, 26, 38, 42, 50};
    FOR(i, LENGTH(places)) EQUAL(GET(MPI_Offset, MPI_File_get_byte_offset, file, i), places[i]);
    EQUAL(after_seek(0, MPI_SEEK_CUR), 0);
    EQUAL(after_seek(0, MPI_SEEK_END), 0);
    MPI_File_set_size(file, 39);
    EQUAL(after_seek(0, MPI_SEEK_END), 4);
    MPI_File_set_size(file, 38);
    EQUAL(after_seek(-1, MPI_SEEK_END), 2);
    EQUAL(after_seek(7, MPI_SEEK_CUR), 9);
    FILE_FAILS(file, MPI_ERR_ARG, MPI_File_seek(file, -10, MPI_SEEK_CUR));
    FILE_FAILS(file, MPI_ERR_ARG, MPI_File_seek_shared(file, -10, MPI_SEEK_CUR));
    FILE_FAILS(file, MPI_ERR_ARG, MPI_File_seek(file, 0, -1));
    EQUAL(after_seek(0, MPI_SEEK_CUR), 9);
}

/* A list of its runs would not fit in memory. */
static void huge(void) {
    MPI_Datatype filetype = committed(GET(MPI_Datatype, MPI_Type_vector_c, 1L << 50, 1, size + 1, MPI_INT));
    MPI_Offset far = 3L << 30;
    int back[3] = {-1, -1, -1};
    MPI_Status status;
    view(file, 4 * rank, MPI_INT, filetype);
    MPI_File_write_at_all(file, far, INTS(rank, 77), 2, MPI_INT, IGNORED);
    EQUAL(GET(MPI_Offset, MPI_File_get_size, file), 4 * ((far + 1) * (size + 1) + size));
    MPI_File_read_at_all(file, far, back, 3, MPI_INT, &status);
    HOLDS(back, rank, 77, -1);
    EQUAL(count_of(&status, MPI_INT), 2);
    FILE_FAILS(file, MPI_ERR_ARG, MPI_File_write_at(file, 1L << 60, back, 1, MPI_INT, IGNORED));
    FILE_FAILS(file, MPI_ERR_ARG, MPI_File_read_at(file, LLONG_MAX, back, 1, MPI_INT, IGNORED));
}

static void going_back(void) {
    int back[8];
    MPI_Status status;
    fill("viewed", sequence(10, 0), 40);
    MPI_File reader = opened("viewed", MPI_MODE_RDONLY);
    view(reader, 0, MPI_INT, two_blocks(3, 0, 2));
    MPI_File_read_all(reader, back, 8, MPI_INT, IGNORED);
    HOLDS(back, 0, 1, 2, 2, 3, 4, 5, 5);
    MPI_File_close(&reader);

    /* The tiles of a column interleave. */
    view(file, 0, MPI_INT, resized(two_blocks(1, 0, 5), 4));
    MPI_File_read_all(file, back, 6, MPI_INT, IGNORED);
    HOLDS(back, 0, 5, 1, 6, 2, 7);

    view(file, 0, MPI_INT, committed(GET(MPI_Datatype, MPI_Type_contiguous, 0, MPI_INT)));
    MPI_File_write_all(file, back, 0, MPI_INT, IGNORED);
    MPI_File_read_all(file, back, 1, MPI_INT, &status);
    EQUAL(count_of(&status, MPI_INT), 0);
    EQUAL(after_seek(0, MPI_SEEK_END), 0);
    FILE_FAILS(file, MPI_ERR_IO, MPI_File_write(file, back, 1, MPI_INT, IGNORED));
}

/* The standard forbids both, but other MPIs allow them. Rank r writes r + 1 ints. */
static void uneven(void) {
    int back[4];
    MPI_Datatype etype = committed(GET(MPI_Datatype, MPI_Type_contiguous, rank + 1, MPI_INT));
    MPI_File_set_view(file, 4 * rank, etype, etype, rank ? "internal" : "native", MPI_INFO_NULL);
    MPI_File_write_all(file, INTS(rank + 70, rank + 80), 1, etype, IGNORED);
    contents("viewed", back, sizeof back);
    EQUAL(back[0], 70);
    if (size > 1) HOLDS(back, 70, 71, 81);
}

/* All ranks fail, though only the last is wrong. */
#define REFUSED(class, disp, filetype, datarep)                                                            \
    FILE_FAILS(file, class,                                                                                \
               rank == size - 1 ? MPI_File_set_view(file, disp, MPI_INT, filetype, datarep, MPI_INFO_NULL) \
                                : MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL))

static void wrong(void) {
    view(file, 12, MPI_INT, MPI_INT);
    REFUSED(MPI_ERR_IO, 0, two_blocks(1, -1, 2), "native");
    REFUSED(MPI_ERR_IO, 0, two_blocks(1, 2, 0), "native");
    REFUSED(MPI_ERR_IO, 0, two_blocks(3, 0, 2), "native");
    REFUSED(MPI_ERR_TYPE, 0, MPI_SHORT, "native");
    REFUSED(MPI_ERR_TYPE, 0, MPI_DATATYPE_NULL, "native");
    REFUSED(MPI_ERR_TYPE, 0, GET(MPI_Datatype, MPI_Type_contiguous, 2, MPI_INT), "native");
    REFUSED(MPI_ERR_ARG, -8, MPI_INT, "native");
    REFUSED(MPI_ERR_ARG, MPI_DISPLACEMENT_CURRENT, MPI_INT, "native");
    REFUSED(MPI_ERR_UNSUPPORTED_DATAREP, 0, MPI_INT, "klingon");
    EQUAL(GET(MPI_Offset, MPI_File_get_byte_offset, file, 1), 16);
    FILE_FAILS(file, MPI_ERR_IO, MPI_File_write(file, "abc", 3, MPI_CHAR, IGNORED));
}

int main(void) {
    start_in_new_directory();
    file = opened("viewed", NEW);
    queries_and_seeks();
    huge();
    going_back();
    uneven();
    wrong();
    MPI_File_close(&file);
    return finish();
}
