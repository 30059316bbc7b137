/* The macros of SimGrid's SMPI, over tutti_sim.h, whose rules apply. In a real run every statement and loop
 * runs in full, memory is private, and smpi_execute and its kin do nothing. */
#ifdef SMPI_HELPERS_H
/* SimGrid's own compiler has found this file before its own. */
#include_next <smpi/smpi.h>
#elif !defined TUTTI_SMPI_H
#define TUTTI_SMPI_H

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../mpi.h"
#include "../tutti_sim.h"

/* The flops that this machine does in so many seconds. */
static inline double tutti_own_flops(double seconds) {
    return tutti_simulation() ? seconds * tutti_simulation()->own_speed() : 0;
}

static inline void smpi_execute_flops(double flops) { tutti_declare_flops(flops); }
static inline void smpi_execute_flops_benched(double flops) { tutti_declare_flops(flops); }

/* These seconds are this machine's, */
static inline void smpi_execute(double seconds) { tutti_declare_flops(tutti_own_flops(seconds)); }

/* and these the simulated host's. */
static inline void smpi_execute_benched(double seconds) {
    if (tutti_simulation()) tutti_declare_flops(seconds * tutti_simulation()->speed());
}

#define smpi_sleep(seconds) sleep(seconds)
#define smpi_usleep(microseconds) usleep(microseconds)

#define SMPI_SAMPLE_FLOPS(flops) TUTTI_FLOPS(flops)
#define SMPI_SAMPLE_DELAY(seconds) TUTTI_FLOPS(tutti_own_flops(seconds))

/* FNV-1a, with the string's end. */
static inline unsigned long long tutti_hash(unsigned long long hash, const char *text) {
    do hash = (hash ^ (unsigned char)*text) * 0x100000001b3ull;
    while (*text++);
    return hash;
}

struct tutti_named_sample {
    unsigned long long key; /* 0 while it is free */
    struct tutti_sample sample;
};

/* The samples of one loop and tag, in this rank's hash table or in that of all ranks. Null if the table is
 * full. */
static inline struct tutti_sample *tutti_find_sample(bool is_global, const char *file, int line,
                                                     const char *tag) {
    static struct tutti_named_sample *own;
    const size_t count = TUTTI_SAMPLE_BYTES / sizeof *own;
    if (!tutti_simulation()) return NULL;
    struct tutti_named_sample *table =
        is_global ? (struct tutti_named_sample *)tutti_simulation()->samples() : NULL;
    if (!table && !own) own = (struct tutti_named_sample *)calloc(count, sizeof *own);
    if (!table) table = own;
    unsigned long long key =
        tutti_hash(tutti_hash(0xcbf29ce484222325ull + (unsigned)line, file), tag) | 1ull << 63;
    for (size_t step = 0; table && step < count; step++) {
        struct tutti_named_sample *entry = &table[(key + step) % count];
        unsigned long long found = 0;
        __atomic_compare_exchange_n(&entry->key, &found, key, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
        if (found == 0 || found == key) return &entry->sample;
    }
    return NULL;
}

#define SMPI_SAMPLE_LOOP(init, condition, step, is_global, runs, error, tag)                                \
    for (struct tutti_sampler tutti_loop_ =                                                                 \
             tutti_sampler_for(tutti_find_sample((is_global), __FILE__, __LINE__, (tag)), (runs), (error)); \
         !tutti_loop_.is_finished; tutti_sampler_finish(&tutti_loop_))                                      \
        for (init; (condition); (step))                                                                     \
            if (tutti_sampler_skips(&tutti_loop_)) {                                                        \
            } else

#define SMPI_SAMPLE_LOCAL(init, condition, step, runs, error) \
    SMPI_SAMPLE_LOOP(init, condition, step, false, runs, error, "")
#define SMPI_SAMPLE_GLOBAL(init, condition, step, runs, error) \
    SMPI_SAMPLE_LOOP(init, condition, step, true, runs, error, "")
#define SMPI_SAMPLE_LOCAL_TAG(init, condition, step, runs, error, tag) \
    SMPI_SAMPLE_LOOP(init, condition, step, false, runs, error, tag)
#define SMPI_SAMPLE_GLOBAL_TAG(init, condition, step, runs, error, tag) \
    SMPI_SAMPLE_LOOP(init, condition, step, true, runs, error, tag)

/* Replaces shared pages by private ones. Strict ISO C hides the name MAP_ANONYMOUS, whose value is 0x20. */
static inline bool tutti_make_private(char *memory, size_t from, size_t to) {
    int flags = MAP_PRIVATE | MAP_FIXED | 0x20;
    return from >= to || mmap(memory + from, to - from, PROT_READ | PROT_WRITE, flags, -1, 0) != MAP_FAILED;
}

/* Each block is a pair of offsets, in rising order. Only the whole pages within one are shared. */
static inline void *smpi_shared_malloc_partial(size_t bytes, const size_t *offsets, int blocks) {
    char *memory = tutti_simulation() ? (char *)tutti_simulation()->share(bytes) : NULL;
    if (!memory) return malloc(bytes);
    size_t page = (size_t)sysconf(_SC_PAGESIZE), done = 0;
    bool is_made = true;
    for (int block = 0; block < blocks; block++) {
        size_t from = (offsets[2 * block] + page - 1) / page * page, to = offsets[2 * block + 1];
        to = to < bytes ? to / page * page : bytes;
        if (from >= to) continue;
        is_made = is_made && tutti_make_private(memory, done, from);
        done = to;
    }
    if (is_made && tutti_make_private(memory, done, bytes)) return memory;
    tutti_shared_free(memory);
    return NULL;
}

#define smpi_shared_malloc(bytes, file, line) tutti_shared_malloc(bytes)
#define smpi_shared_free(address) tutti_shared_free(address)
#define SMPI_SHARED_MALLOC(bytes) tutti_shared_malloc(bytes)
#define SMPI_PARTIAL_SHARED_MALLOC(bytes, offsets, blocks) smpi_shared_malloc_partial(bytes, offsets, blocks)
#define SMPI_SHARED_FREE(address) tutti_shared_free(address)

/* A call that this rank has made, and its result. */
struct tutti_call {
    struct tutti_call *next;
    unsigned long long key;
    void *result;
};

/* One list for all of a program's files. */
extern struct tutti_call *tutti_calls;
__attribute__((weak)) struct tutti_call *tutti_calls;

static inline struct tutti_call *tutti_find_call(unsigned long long key) {
    struct tutti_call *call = tutti_calls;
    while (call && call->key != key) call = call->next;
    return call;
}

static inline void *tutti_keep_call(unsigned long long key, void *result) {
    struct tutti_call *call = tutti_simulation() ? (struct tutti_call *)malloc(sizeof *call) : NULL;
    if (!call) return result;
    call->next = tutti_calls, call->key = key, call->result = result;
    tutti_calls = call;
    return result;
}

/* One rank's pointer would mean nothing to another, so each makes the call once. */
#define SMPI_SHARED_CALL(function, input, ...)                                                             \
    __extension__({                                                                                        \
        unsigned long long tutti_key_ = tutti_hash(tutti_hash(0xcbf29ce484222325ull, #function), (input)); \
        struct tutti_call *tutti_call_ = tutti_find_call(tutti_key_);                                      \
        tutti_call_ ? tutti_call_->result : tutti_keep_call(tutti_key_, (function)(__VA_ARGS__));          \
    })

#endif
