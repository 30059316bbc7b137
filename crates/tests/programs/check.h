/* What every test program shares. Errors are fatal, so only calls that should fail need wrapping. */
#pragma once
#define _GNU_SOURCE
#include <limits.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations" /* the deprecated calls are tested too */

#define WORLD MPI_COMM_WORLD
#define SELF MPI_COMM_SELF
#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))
#define FOR(i, end) for (int i = 0; i < (end); i++)
#define INTS(...) ((int[]){__VA_ARGS__})
#define AINTS(...) ((MPI_Aint[]){__VA_ARGS__})
#define COUNTS(...) ((MPI_Count[]){__VA_ARGS__})
#define TYPES(...) ((MPI_Datatype[]){__VA_ARGS__})

static int rank, size;    /* in the world */
static char context[200]; /* which turn of a loop is running, for the failure message */
#define CONTEXT(...) snprintf(context, sizeof context, __VA_ARGS__)

#define FAIL(format, ...)                                                                                \
    (fprintf(stderr, "%s:%d: rank %d: " format " %s\n", __FILE__, __LINE__, rank, __VA_ARGS__, context), \
     _exit(1))

#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s is false", #condition))

/* For integers, handles and pointers. */
#define EQUAL(actual, expected)                                                \
    do {                                                                       \
        long long got_ = (long long)(actual), want_ = (long long)(expected);   \
        if (got_ != want_) FAIL("%s is %lld, not %lld", #actual, got_, want_); \
    } while (0)

#define EQUAL_TEXT(actual, expected)                                                     \
    do {                                                                                 \
        const char *got_ = (actual), *want_ = (expected);                                \
        if (strcmp(got_, want_)) FAIL("%s is \"%s\", not \"%s\"", #actual, got_, want_); \
    } while (0)

/* The array starts with the listed integers. */
#define HOLDS(array, ...)                                            \
    do {                                                             \
        long long listed_[] = {__VA_ARGS__};                         \
        FOR(at_, LENGTH(listed_)) EQUAL((array)[at_], listed_[at_]); \
    } while (0)

/* What a call writes to its last parameter: GET(int, MPI_Comm_size, comm). */
#define GET(Type, function, ...)                     \
    ({                                               \
        Type out_;                                   \
        memset(&out_, 0x55, sizeof out_);            \
        function(__VA_ARGS__ __VA_OPT__(, ) & out_); \
        out_;                                        \
    })

/* The call gives an error of this class, raised on `comm` or on no object. */
#define FAILS_ON(comm, class, call)                                                     \
    do {                                                                                \
        MPI_Comm raised_on_[] = {comm, SELF};                                           \
        FOR(i_, 2) MPI_Comm_set_errhandler(raised_on_[i_], MPI_ERRORS_RETURN);          \
        int class_ = GET(int, MPI_Error_class, call);                                   \
        if (class_ != (class)) FAIL("%s gave class %d, not %s", #call, class_, #class); \
        FOR(i_, 2) MPI_Comm_set_errhandler(raised_on_[i_], MPI_ERRORS_ARE_FATAL);       \
    } while (0)
#define FAILS(class, call) FAILS_ON(WORLD, class, call)

/* Calls a function or its large-count twin, whichever `large` asks for. */
#define EITHER(large, function, ...) ((large) ? function##_c(__VA_ARGS__) : function(__VA_ARGS__))

static inline int rank_in(MPI_Comm comm) { return GET(int, MPI_Comm_rank, comm); }
static inline int size_of(MPI_Comm comm) { return GET(int, MPI_Comm_size, comm); }
static inline int next_rank(void) { return (rank + 1) % size; }
static inline int previous_rank(void) { return (rank + size - 1) % size; }
static inline void await(MPI_Request *request) { MPI_Wait(request, MPI_STATUS_IGNORE); }

static inline bool is_done(MPI_Request *request) {
    int done;
    MPI_Test(request, &done, MPI_STATUS_IGNORE);
    return done;
}

static inline void start(void) {
    MPI_Init(NULL, NULL);
    rank = rank_in(WORLD), size = size_of(WORLD);
}

static inline void start_with(int thread_level) {
    EQUAL(GET(int, MPI_Init_thread, NULL, NULL, thread_level), thread_level);
    rank = rank_in(WORLD), size = size_of(WORLD);
}

/* The host's clock, which is the same for all of its ranks in any MPI. */
static inline double host_time(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static inline void send_int(int value, int to, int tag, MPI_Comm comm) {
    MPI_Send(&value, 1, MPI_INT, to, tag, comm);
}

static inline int receive_int(int from, int tag, MPI_Comm comm) {
    int value = -1;
    MPI_Recv(&value, 1, MPI_INT, from, tag, comm, MPI_STATUS_IGNORE);
    return value;
}

static inline int sum_over(MPI_Comm comm, int value) {
    int sum = -1;
    MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, comm);
    return sum;
}

/* A new array of first, first + 1, and so on. */
static inline int *sequence(int count, int first) {
    int *values = malloc((count + 1) * sizeof *values);
    FOR(i, count) values[i] = first + i;
    return values;
}
#define IS_SEQUENCE(values, count, first) \
    FOR(at_, count) EQUAL((values)[at_], (first) + at_)

static inline MPI_Datatype committed(MPI_Datatype type) {
    MPI_Type_commit(&type);
    return type;
}

static inline MPI_Info info_with(const char *key, const char *value) {
    MPI_Info info = GET(MPI_Info, MPI_Info_create);
    MPI_Info_set(info, key, value);
    return info;
}

/* Valid until the next call. */
static inline const char *value_of(MPI_Info info, const char *key) {
    static char value[MPI_MAX_INFO_VAL + 1];
    return GET(int, MPI_Info_get_string, info, key, &(int){sizeof value}, value) ? value : "(unset)";
}

/* A predefined attribute of the world. */
static inline int world_attribute(int keyval) {
    int *value;
    CHECK(GET(int, MPI_Comm_get_attr, WORLD, keyval, &value));
    return *value;
}

/* Joins the world's first `boundary` ranks to the others. */
static inline MPI_Comm intercomm_at(int boundary) {
    MPI_Comm side = GET(MPI_Comm, MPI_Comm_split, WORLD, rank < boundary, 0);
    MPI_Comm both = GET(MPI_Comm, MPI_Intercomm_create, side, 0, WORLD, rank < boundary ? boundary : 0, 77);
    MPI_Comm_free(&side);
    return both;
}
