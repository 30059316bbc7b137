/* A program's own byte-range locks, beside those that the library takes.
 * Ranks: 1 3 */
#include "files.h"

enum { COUNT = 1000, ROOM = 8 * COUNT };

static MPI_File file;
static int descriptor, values[COUNT], whole[ROOM];

static void set_lock(int command, int type, off_t start, off_t len) {
    CHECK(fcntl(descriptor, command, &(struct flock){type, SEEK_SET, start, len}) == 0);
}

/* Closing any descriptor of the file would end the process's locks, so this reads through the open one. */
static void written(int period, int ranks, int turn) {
    CHECK(pread(descriptor, whole, sizeof whole, 0) == sizeof whole);
    FOR(i, COUNT * period) EQUAL(whole[i], i % period < ranks ? turn + i : -1);
}

static void prepare(int period, int turn) {
    MPI_Barrier(WORLD);
    if (rank == 0) CHECK(pwrite(descriptor, memset(whole, 0xff, sizeof whole), sizeof whole, 0) == sizeof whole);
    FOR(i, COUNT) values[i] = turn + i * period + rank;
    view(file, rank * sizeof(int), MPI_INT, resized(MPI_INT, period * sizeof(int)));
}

/* Rank 0 writes under each kind of lock that it can hold, and still holds the same lock afterwards. */
static void own_lock(void) {
    int probe = open("locked", O_RDWR), back[COUNT];
    FOR(turn, 64) {
        int command = turn & 1 ? F_OFD_SETLK : F_SETLK, type = turn & 2 ? F_RDLCK : F_WRLCK;
        int start = turn & 4 ? 100 : 0, len = turn & 8 ? 2000 : 0, period = turn & 16 ? 2 : 1;
        CONTEXT("turn %d", turn);
        MPI_File_set_atomicity(file, turn >= 32);
        prepare(period, turn);
        if (rank > 0) continue;
        set_lock(command, type, start, len);
        MPI_File_write_at(file, 0, values, COUNT, MPI_INT, IGNORED);
        MPI_File_read_at(file, 0, back, COUNT, MPI_INT, IGNORED);
        CHECK(!memcmp(back, values, sizeof back));
        written(period, 1, turn);
        struct flock held = {F_WRLCK};
        CHECK(fcntl(probe, F_OFD_GETLK, &held) == 0);
        CHECK(held.l_type == type && held.l_start == start && held.l_len == len);
        set_lock(command, F_UNLCK, 0, 0);
    }
    MPI_File_set_atomicity(file, false);
    close(probe);
}

/* Rank 0 keeps the file locked against other programs, while all ranks write it. */
static void lock_of_the_job(void) {
    if (rank == 0) set_lock(F_SETLK, F_WRLCK, 0, 0);
    FOR(holes, 2) {
        prepare(size + holes, 7);
        MPI_File_write_at_all(file, 0, values, COUNT, MPI_INT, IGNORED);
        written(size + holes, size, 7);
    }
    prepare(size + 1, 9);
    FOR(i, COUNT) MPI_File_write_at(file, i, &values[i], 1, MPI_INT, IGNORED);
    MPI_Barrier(WORLD);
    written(size + 1, size, 9);
    if (rank == 0) set_lock(F_SETLK, F_UNLCK, 0, 0);
}

/* As with other MPIs, a sieved or atomic write waits for another rank's lock on its bytes. */
static void held_back(bool atomic) {
    MPI_File_set_atomicity(file, atomic);
    prepare(size, 11);
    if (rank == 0) set_lock(F_SETLK, F_WRLCK, 400, 40);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        usleep(50000);
        written(size, 0, 0);
        set_lock(F_SETLK, F_UNLCK, 0, 0);
    }
    MPI_File_write_at(file, 0, values, COUNT, MPI_INT, IGNORED);
    MPI_Barrier(WORLD);
    written(size, size, 11);
}

/* Each rank has locked one of its own ints, which lies in the others' gaps. */
static void locks_in_the_gaps(void) {
    prepare(size, 13);
    set_lock(F_SETLKW, F_WRLCK, (size + rank) * sizeof(int), sizeof(int));
    MPI_Barrier(WORLD);
    MPI_File_write_at(file, 0, values, COUNT, MPI_INT, IGNORED);
    MPI_Barrier(WORLD);
    written(size, size, 13);
    set_lock(F_SETLK, F_UNLCK, 0, 0);
}

/* Rank 0 counts in a gap, under a lock and without MPI, while the others sieve over it. */
static void counter_in_a_gap(bool collective) {
    MPI_Request done = MPI_REQUEST_NULL;
    off_t at = COUNT / 2 * (size + 1) * sizeof(int) - sizeof(int);
    int count = -1;
    prepare(size + 1, 0);
    FOR(turn, 500) {
        if (collective) MPI_File_iwrite_at_all(file, 0, values, rank ? COUNT : 0, MPI_INT, &done);
        else if (rank) MPI_File_write_at(file, 0, values, COUNT, MPI_INT, IGNORED);
        if (!collective) MPI_Ibarrier(WORLD, &done);
        while (rank == 0 && !is_done(&done)) {
            int found;
            set_lock(F_SETLKW, F_WRLCK, at, sizeof found);
            CHECK(pread(descriptor, &found, sizeof found, at) == sizeof found);
            EQUAL(found, count++);
            CHECK(pwrite(descriptor, &count, sizeof count, at) == sizeof count);
            set_lock(F_SETLK, F_UNLCK, 0, 0);
        }
        await(&done);
    }
}

/* Rank 0's lock comes and goes, while rank 1 writes single ints into the gaps that rank 2 sieves over. */
static void coming_and_going(void) {
    MPI_Request barrier;
    prepare(size, 0);
    FOR(turn, rank == 0 ? 0 : 2000) {
        int count = rank == 1 ? 1 : COUNT, at = rank == 1 ? COUNT / 2 : 0;
        FOR(i, count) values[i] = turn;
        MPI_File_write_at(file, at, values, count, MPI_INT, IGNORED);
        MPI_File_read_at(file, at, values, count, MPI_INT, IGNORED);
        FOR(i, count) EQUAL(values[i], turn);
    }
    MPI_Ibarrier(WORLD, &barrier);
    while (rank == 0 && !is_done(&barrier)) {
        set_lock(F_SETLKW, F_WRLCK, 0, 0);
        usleep(1);
        set_lock(F_SETLK, F_UNLCK, 0, 0);
        usleep(1);
    }
    await(&barrier);
}

int main(void) {
    start_in_new_directory();
    file = opened("locked", NEW);
    descriptor = open("locked", O_RDWR);
    own_lock();
    lock_of_the_job();
    held_back(true);
    held_back(false);
    locks_in_the_gaps();
    FOR(collective, 2) counter_in_a_gap(collective);
    if (size > 1) coming_and_going();
    close(descriptor);
    MPI_File_close(&file);
    return finish();
}
