/* Locks, stripes and aggregators on the mock of Lustre and GPFS, with ranks on any number of hosts.
 * Ranks: custom */
#include "files.h"

#include "../../mock-file-system/mock.h"

enum { COUNT = 500, MOST_RANKS = 8 };

static int hosts;
static bool is_first_on_host;

static bool is(const char *name) { return !strcmp(getenv("MOCK_FILE_SYSTEM"), name); }
static long hint(MPI_File file, const char *key) {
    return atol(value_of(GET(MPI_Info, MPI_File_get_info, file), key));
}
static void forget_calls(void) { mock.locks = mock.reads = mock.writes = 0; }

static MPI_File striped(const char *name, int amode, const char *factor, const char *unit) {
    MPI_Info info = info_with("striping_factor", factor);
    MPI_Info_set(info, "striping_unit", unit);
    return GET(MPI_File, MPI_File_open, WORLD, name, amode, info);
}

/* Writes interleaved ints with holes between them, in each way. */
static void write_around_holes(MPI_File file) {
    static int values[COUNT], whole[4 * COUNT * (MOST_RANKS + 1)];
    int period = size + 1;
    MPI_Request request;
    fill("file", memset(whole, 0xff, sizeof whole), sizeof whole);
    view(file, rank * sizeof(int), MPI_INT, resized(MPI_INT, period * sizeof(int)));
    FOR(way, 4) {
        FOR(i, COUNT) values[i] = (way * COUNT + i) * period + rank;
        if (way < 2) (way ? MPI_File_write_all : MPI_File_write)(file, values, COUNT, MPI_INT, IGNORED);
        else
            (way % 2 ? MPI_File_iwrite_all : MPI_File_iwrite)(file, values, COUNT, MPI_INT, &request),
                await(&request);
    }
    contents("file", whole, sizeof whole);
    FOR(i, 4 * COUNT * period) EQUAL(whole[i], i % period < size ? i : -1);
}

/* Another open of the file takes no lock that would keep a sieved write away, so only a promise allows one.
 */
static void locks(bool is_unique, const char *sieving) {
    CONTEXT("unique %d, sieving %s", is_unique, sieving);
    int amode = NEW | (is_unique ? MPI_MODE_UNIQUE_OPEN : 0);
    bool sieves = is("flock") && is_unique && !strcmp(sieving, "enable");
    forget_calls();
    MPI_File file = GET(MPI_File, MPI_File_open, WORLD, "file", amode, info_with("romio_ds_write", sieving));
    MPI_File_write_at(file, rank, "a", 1, MPI_CHAR, IGNORED);
    EQUAL(mock.locks > 0, sieves);
    MPI_File_write_shared(file, "b", 1, MPI_CHAR, IGNORED);
    MPI_File_write_ordered(file, "c", 1, MPI_CHAR, IGNORED);
    write_around_holes(file);
    EQUAL(mock.locks > 0, sieves);
    EQUAL(mock.reads > 0, sieves);

    MPI_File_set_atomicity(file, true);
    forget_calls();
    write_around_holes(file);
    EQUAL(mock.locks > 0, is("flock"));
    EQUAL(mock.reads > 0, sieves);
    MPI_File_close(&file);
}

/* The file has these stripes, and takes data. It is closed. */
static void has_stripes(MPI_File file, long factor, long unit) {
    EQUAL(hint(file, "striping_factor"), factor);
    EQUAL(hint(file, "striping_unit"), unit);
    MPI_File_set_info(file, info_with("striping_unit", "65536"));
    EQUAL(hint(file, "striping_unit"), unit);
    EQUAL(hint(file, "cb_buffer_size"), unit > 16 * MIB ? unit : 16 * MIB / unit * unit);
    EQUAL(hint(file, "cb_nodes"), hosts);
    MPI_File_write_at(file, rank, "a", 1, MPI_CHAR, IGNORED);
    MPI_File_close(&file);
}

static void stripes_of_lustre(void) {
    int kept = MPI_MODE_CREATE | MPI_MODE_WRONLY;
    has_stripes(opened("file", NEW), DEFAULT_FACTOR, DEFAULT_UNIT);
    has_stripes(striped("file", NEW, rank ? "2" : "4", rank ? "65536" : "3145728"), 4, 3 * MIB);
    has_stripes(striped("file", NEW, "-1", "100000"), SERVERS, 128 * KIB);
    has_stripes(striped("file", NEW, "65537", "0"), SERVERS, DEFAULT_UNIT);
    has_stripes(striped("file", NEW, "many", "33554432"), DEFAULT_FACTOR, 32 * MIB);
    has_stripes(striped("file", NEW, "-7", "-7"), DEFAULT_FACTOR, DEFAULT_UNIT);

    has_stripes(striped("file", kept, "3", "131072"), 3, 128 * KIB);
    has_stripes(striped("file", kept | MPI_MODE_DELETE_ON_CLOSE, "5", "65536"), 3, 128 * KIB);

    mock.forbids_striping = mock.has_progressive_default = true;
    has_stripes(striped("file", NEW, "4", "65536"), -1, 2 * DEFAULT_UNIT);
    mock.forbids_striping = mock.has_progressive_default = false;
}

/* The ranks write runs in turn, from an address that is not aligned on. Gives the longest write of any rank.
 */
static long aggregated(int run, int runs) {
    CONTEXT("%d runs of %d bytes", runs, run);
    MPI_File file = striped("file", NEW, "4", "196608");
    long unit = hint(file, "striping_unit"), start = unit + 1000, end = start + (long)run * runs * size,
         longest = 0;
    char *data = memset(malloc(run * runs), 'a' + rank, run * runs), *back = calloc(run, runs);
    MPI_Datatype block = committed(GET(MPI_Datatype, MPI_Type_contiguous, run, MPI_CHAR));
    view(file, start + rank * run, MPI_CHAR, runs > 1 ? resized(block, size * run) : MPI_CHAR);
    forget_calls();
    MPI_File_write_at_all(file, 0, data, runs, block, IGNORED);
    EQUAL(mock.writes > 0, end - start >= hosts * unit ? is_first_on_host : rank == 0);
    CHECK(mock.writes <= MOST_LOGGED && mock.reads == 0 && mock.locks == 0);
    FOR(i, mock.writes) {
        long from = mock.written[i].start, to = mock.written[i].end;
        CHECK((from == start || from % unit == 0) && (to == end || to % unit == 0));
        if (to - from > longest) longest = to - from;
    }
    MPI_File_read_at_all(file, 0, back, runs, block, IGNORED);
    CHECK(!memcmp(back, data, run * runs));
    MPI_Allreduce(MPI_IN_PLACE, &longest, 1, MPI_LONG, MPI_MAX, WORLD);
    CHECK(longest <= hint(file, "cb_buffer_size"));
    MPI_File_close(&file);
    return free(data), free(back), longest;
}

static void aggregators(void) {
    int run = 4 * KIB, runs_of_a_round = hosts * 16 * MIB / run / size;
    CHECK(aggregated(run, runs_of_a_round * 9 / 4) > 15 * MIB);
    CHECK(aggregated(run, runs_of_a_round * 2 / 3) < 15 * MIB);
    if (hosts == 1) return;
    /* Hosts would take stripes from each other, also with long runs, and with views that have no holes. */
    aggregated(100 * KIB, runs_of_a_round / 40);
    aggregated(run, 1);
}

int main(void) {
    start_in_new_directory();
    MPI_Comm host = GET(MPI_Comm, MPI_Comm_split_type, WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL);
    is_first_on_host = rank_in(host) == 0;
    hosts = sum_over(WORLD, is_first_on_host);
    FOR(i, 4) locks(i / 2, i % 2 ? "enable" : "automatic");
    CONTEXT("stripes");
    if (is("gpfs")) has_stripes(striped("file", NEW, "4", "65536"), 0, GPFS_BLOCK);
    else stripes_of_lustre();
    if (is("gpfs") || is("flock")) aggregators();
    return finish();
}
