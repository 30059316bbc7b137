/* The <mpi.h> of `mpicc --smpi`. Like SMPI's, it also has smpi.h, common headers of the C library, and the
 * helpers of SimGrid's toolbox that MPI programs use. */
#ifdef SMPI_HELPERS_H
/* SimGrid's own compiler has found this file before its own. */
#include_next <smpi/mpi.h>
#elif !defined TUTTI_SMPI_MPI_H
#define TUTTI_SMPI_MPI_H

#include <getopt.h>
#include <stdarg.h>
#include <sys/time.h>
#include <time.h>

#include "smpi.h"

/* Prints one line on standard error. */
__attribute__((format(printf, 1, 2))) static inline void tutti_log(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
}

#define XBT_ATTRIB_UNUSED __attribute__((unused))
#define XBT_LOG_NEW_DEFAULT_CATEGORY(name, description) struct tutti_category_##name
#define XBT_DEBUG(...) (false ? tutti_log(__VA_ARGS__) : (void)0)
#define XBT_VERB XBT_DEBUG
#define XBT_INFO tutti_log
#define XBT_WARN tutti_log
#define XBT_ERROR tutti_log
#define XBT_CRITICAL tutti_log
#define xbt_die(...) (tutti_log(__VA_ARGS__), abort())

/* A format and its arguments may follow the condition. */
#define xbt_assert(...) TUTTI_ASSERT(__VA_ARGS__, "")
#define TUTTI_ASSERT(condition, ...) \
    ((condition) ? (void)0 : tutti_fail(__FILE__, __LINE__, #condition, __VA_ARGS__))

__attribute__((noreturn)) static inline void tutti_fail(const char *file, int line, const char *condition,
                                                        const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s:%d: %s is false. ", file, line, condition);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    abort();
}

static inline void *tutti_allocated(void *memory, size_t bytes) {
    if (!memory && bytes > 0) xbt_die("cannot allocate %zu bytes", bytes);
    return memory;
}

static inline void *xbt_malloc(size_t bytes) { return tutti_allocated(malloc(bytes), bytes); }
static inline void *xbt_malloc0(size_t bytes) { return tutti_allocated(calloc(bytes, 1), bytes); }
#define xbt_new(Type, count) ((Type *)xbt_malloc(sizeof(Type) * (count)))
#define xbt_new0(Type, count) ((Type *)xbt_malloc0(sizeof(Type) * (count)))
#define xbt_free(memory) free(memory)

#endif
