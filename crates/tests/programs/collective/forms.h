/* Runs one test body through all six forms of a collective, on several communicators and counts. */
#include "check.h"

enum { MOST_PEERS = 16, MOST_COUNT = 20000, UNTOUCHED = -1 };
enum Form { BLOCKING, NONBLOCKING, PERSISTENT, FORMS };

/* The case being run. Each runs twice, so that a persistent request is started again on new data. */
static MPI_Comm comm;
static int form, large, in_place, count, turn;
static int inter, me, peers, peer[MOST_PEERS]; /* `peer` holds world ranks, of the remote group if any */
static int root, root_id;                      /* the argument to pass, and the root's world rank */
static bool is_root, is_leaf;                  /* a leaf exchanges data with the root */
static int out[MOST_PEERS * (MOST_COUNT + 3)], in[LENGTH(out)];
static MPI_Request request;

static inline void complete(void) {
    if (form == PERSISTENT) MPI_Start(&request);
    if (form != BLOCKING) await(&request);
    if (form == PERSISTENT && turn == 1) MPI_Request_free(&request);
}

#define COLLECTIVE(Name, Iname, ...)                                                      \
    do {                                                                                  \
        if (form == BLOCKING) EITHER(large, MPI_##Name, __VA_ARGS__, comm);               \
        if (form == NONBLOCKING) EITHER(large, MPI_##Iname, __VA_ARGS__, comm, &request); \
        if (form == PERSISTENT && turn == 0)                                              \
            EITHER(large, MPI_##Name##_init, __VA_ARGS__, comm, MPI_INFO_NULL, &request); \
        complete();                                                                       \
    } while (0)

/* Element `i` of what one world rank has for another. */
static inline int datum(int from, int to, int i) { return ((i * 16 + from) * 16 + to) * 2 + turn; }

static inline void fill(int *block, int length, int from, int to) {
    FOR(i, length) block[i] = datum(from, to, i);
}
#define IS_FILLED(block, length, from, to) \
    FOR(i, length) EQUAL((block)[i], datum(from, to, i))

/* Blocks of differing lengths, in reverse order, with a gap after each. */
typedef struct {
    int counts[MOST_PEERS], offsets[MOST_PEERS], bytes[MOST_PEERS];
    MPI_Count large_counts[MOST_PEERS];
    MPI_Aint large_offsets[MOST_PEERS], large_bytes[MOST_PEERS];
    MPI_Datatype types[MOST_PEERS];
} Blocks;
#define ARRAY(blocks, field) (large ? (void *)(blocks).large_##field : (void *)(blocks).field)

/* The length of the block between two world ranks, in either direction. */
static inline int length_between(int a, int b) { return count ? count + (a + b) % 3 - 1 : 0; }

/* One block for each peer, of the length between that peer and `other`. */
static inline void lay_out(Blocks *blocks, int other) {
    for (int p = peers - 1, offset = 0; p >= 0; offset += blocks->counts[p--] + 1) {
        blocks->large_counts[p] = blocks->counts[p] = length_between(peer[p], other);
        blocks->large_offsets[p] = blocks->offsets[p] = offset;
        blocks->large_bytes[p] = blocks->bytes[p] = offset * sizeof(int);
        blocks->types[p] = MPI_INT;
    }
}

typedef struct {
    const char *name;
    void (*body)(void);
    enum { ROOTED = 1, INTRA_ONLY = 2, NEVER_IN_PLACE = 4 } traits;
} Test;
#define TEST(body, traits) \
    { #body, body, traits }

static inline void run_forms(const Test *test) {
    static const int counts[] = {0, 1, 7, MOST_COUNT};
    int placings = inter || test->traits & NEVER_IN_PLACE ? 1 : 2;
    FOR(c, LENGTH(counts))
        FOR(f, FORMS)
            FOR(l, 2)
                FOR(p, placings)
                    FOR(t, 2) {
                        count = counts[c], form = f, large = l, in_place = p, turn = t;
                        CONTEXT("(%s: inter %d, root %d, count %d, form %d, large %d, in place %d, turn %d)",
                                test->name, inter, root_id, count, form, large, in_place, turn);
                        memset(in, UNTOUCHED, size * (count + 3) * sizeof *in);
                        test->body();
                    }
}

/* On the world in reverse order, then on an intercommunicator with unequal sides. */
static inline int run_tests(const Test *tests, int length) {
    start();
    int boundary = (size + 1) / 3;
    for (inter = 0; inter <= (size > 1); inter++) {
        comm = inter ? intercomm_at(boundary) : GET(MPI_Comm, MPI_Comm_split, WORLD, 0, -rank);
        me = rank_in(comm), peers = inter ? GET(int, MPI_Comm_remote_size, comm) : size;
        FOR(p, peers) peer[p] = !inter ? size - 1 - p : rank < boundary ? boundary + p : p;
        FOR(t, length)
            FOR(choice, tests[t].traits & ROOTED ? 2 : 1) {
                if (inter && tests[t].traits & INTRA_ONLY) continue;
                root_id = choice ? size - 1 : 0, is_root = rank == root_id, is_leaf = false;
                root = is_root ? MPI_ROOT : MPI_PROC_NULL;
                FOR(p, peers)
                    if (peer[p] == root_id) root = p, is_leaf = true;
                run_forms(&tests[t]);
            }
        MPI_Comm_free(&comm);
    }
    return MPI_Finalize();
}
