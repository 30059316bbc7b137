/* Optional help for `mpiexec --simulate`. In a real run, with any MPI, each of these does the ordinary thing.
 *
 *     TUTTI_FLOPS(2.0 * n * n * n) multiply(a, b, c, n);   simulated: skipped, and the flops take their time
 *     TUTTI_SAMPLE(10) relax(grid);                        simulated: run 10 times, then their mean time is taken
 *     double *a = tutti_shared_malloc(bytes);              simulated: the same memory on every rank
 *     tutti_shared_free(a);
 *
 * They take effect after MPI_Init, on the thread that calls MPI. Do not leave the statement after either macro by
 * break, continue, goto or return, and make no MPI call in it. Before glibc 2.34, link with -ldl. */
#ifndef TUTTI_SIM_H
#define TUTTI_SIM_H

#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>

struct tutti_sim_services {
    double (*computed)(void);
    void (*compute)(double seconds, double flops);
    void *(*share)(size_t bytes);
    bool (*unshare)(void *address);
};

/* Null in a real run. */
static inline const struct tutti_sim_services *tutti_simulation(void) {
    static const struct tutti_sim_services *const none = NULL, *const *known = NULL;
    const struct tutti_sim_services *const *slot = __atomic_load_n(&known, __ATOMIC_RELAXED);
    if (!slot) {
        slot = (const struct tutti_sim_services *const *)dlsym(dlopen(NULL, RTLD_LAZY), "tutti_sim_services");
        if (!slot) slot = &none;
        __atomic_store_n(&known, slot, __ATOMIC_RELAXED);
    }
    return *slot;
}

/* Whether the flops have been simulated, so that they need not be done. */
static inline bool tutti_declare_flops(double flops) {
    if (!tutti_simulation()) return false;
    tutti_simulation()->compute(0, flops);
    return true;
}

#define TUTTI_FLOPS(flops) \
    for (bool tutti_runs_ = !tutti_declare_flops(flops); tutti_runs_; tutti_runs_ = false)

struct tutti_sample {
    long runs;
    double seconds, began;
};

static inline bool tutti_sample_begin(struct tutti_sample *sample, long runs) {
    if (!tutti_simulation()) return true;
    if (sample->runs > 0 && sample->runs >= runs) {
        tutti_simulation()->compute(sample->seconds / (double)sample->runs, 0);
        return false;
    }
    sample->began = tutti_simulation()->computed();
    return true;
}

static inline void tutti_sample_end(struct tutti_sample *sample) {
    if (!tutti_simulation()) return;
    sample->seconds += tutti_simulation()->computed() - sample->began;
    sample->runs++;
}

/* Each use keeps its own samples. */
#define TUTTI_SAMPLE(runs)                                                   \
    for (struct tutti_sample *tutti_sample_ = __extension__({                \
             static struct tutti_sample tutti_kept_;                         \
             tutti_sample_begin(&tutti_kept_, (runs)) ? &tutti_kept_ : NULL; \
         });                                                                 \
         tutti_sample_; tutti_sample_end(tutti_sample_), tutti_sample_ = NULL)

/* Ranks that allocate and free in the same order get the same memory, so its contents mean nothing. */
static inline void *tutti_shared_malloc(size_t bytes) {
    return tutti_simulation() ? tutti_simulation()->share(bytes) : malloc(bytes);
}

static inline void tutti_shared_free(void *address) {
    if (!tutti_simulation() || !tutti_simulation()->unshare(address)) free(address);
}

#endif
