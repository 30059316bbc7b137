/* Optional help for `mpiexec --simulate`. In a real run, with any MPI, each of these does the ordinary thing.
 *
 *     TUTTI_FLOPS(2.0 * n * n * n) multiply(a, b, c, n);   simulated: skipped, and the flops take their time
 *     TUTTI_SAMPLE(10) relax(grid);                        simulated: run 10 times, then their mean time is
 * taken double *a = tutti_shared_malloc(bytes);              simulated: the same memory on every rank
 *     tutti_shared_free(a);
 *
 * They take effect after MPI_Init, on the thread that calls MPI. Do not leave the statement after either
 * macro by break, continue, goto or return, and make no MPI call in it. Before glibc 2.34, link with -ldl. */
#ifndef TUTTI_SIM_H
#define TUTTI_SIM_H

#include <dlfcn.h>
#include <sched.h>
#include <stdbool.h>
#include <stdlib.h>

struct tutti_sim_services {
    double (*computed)(void);
    void (*compute)(double seconds, double flops);
    void *(*share)(size_t bytes);
    bool (*unshare)(void *address);
    double (*speed)(void);
    double (*own_speed)(void);
    void *(*samples)(void);
};

/* How much memory `samples` gives. */
#define TUTTI_SAMPLE_BYTES (1 << 20)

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

/* The runs of one statement. They are in flops, so that ranks on different hosts can pool them. */
struct tutti_sample {
    bool is_locked;
    long runs;
    double flops, squares;
};

/* Adds a run, unless its flops are negative, and gives the sums. */
static inline struct tutti_sample tutti_sample_add(struct tutti_sample *sample, double flops) {
    while (__atomic_test_and_set(&sample->is_locked, __ATOMIC_ACQUIRE)) sched_yield();
    if (flops >= 0) sample->runs++, sample->flops += flops, sample->squares += flops * flops;
    struct tutti_sample sums = {false, sample->runs, sample->flops, sample->squares};
    __atomic_clear(&sample->is_locked, __ATOMIC_RELEASE);
    return sums;
}

/* One visit to a sampled statement or loop. */
struct tutti_sampler {
    struct tutti_sample *sample; /* null if nothing is to be skipped */
    long runs;                   /* so many are enough, */
    double error;                /* and so is a relative standard error below this */
    double began, mean;          /* each is negative while there is none */
    long skipped;
    bool is_finished;
};

static inline struct tutti_sampler tutti_sampler_for(struct tutti_sample *sample, long runs, double error) {
    struct tutti_sampler sampler = {tutti_simulation() ? sample : NULL, runs, error, -1, -1, 0, false};
    return sampler;
}

/* Ends the run that is under way, if any, and takes the mean once there have been enough. */
static inline void tutti_sampler_review(struct tutti_sampler *it) {
    double seconds = it->began < 0 ? -1 : tutti_simulation()->computed() - it->began;
    struct tutti_sample sums = tutti_sample_add(it->sample, seconds * tutti_simulation()->speed());
    it->began = -1;
    if (sums.runs == 0) return;
    double runs = (double)sums.runs, mean = sums.flops / runs, allowed = it->error * mean;
    bool is_steady =
        it->error > 0 && runs > 1 && (sums.squares / runs - mean * mean) / runs <= allowed * allowed;
    if (is_steady || (sums.runs >= it->runs && (it->runs > 0 || it->error <= 0))) it->mean = mean;
}

/* Whether the next run is skipped. If not, it begins. */
static inline bool tutti_sampler_skips(struct tutti_sampler *it) {
    if (it->sample && it->mean < 0) tutti_sampler_review(it);
    if (it->mean >= 0) it->skipped++;
    else if (it->sample) it->began = tutti_simulation()->computed();
    return it->mean >= 0;
}

static inline void tutti_sampler_finish(struct tutti_sampler *it) {
    if (it->began >= 0) tutti_sampler_review(it);
    if (it->skipped > 0) tutti_declare_flops((double)it->skipped * it->mean);
    it->is_finished = true;
}

/* Each use keeps its own samples. */
#define TUTTI_SAMPLE(runs)                                                   \
    for (struct tutti_sampler tutti_sampler_ = __extension__({               \
             static struct tutti_sample tutti_kept_;                         \
             tutti_sampler_for(&tutti_kept_, (runs), 0);                     \
         });                                                                 \
         !tutti_sampler_.is_finished; tutti_sampler_finish(&tutti_sampler_)) \
        for (bool tutti_runs_ = !tutti_sampler_skips(&tutti_sampler_); tutti_runs_; tutti_runs_ = false)

/* Ranks that allocate and free in the same order get the same memory, so its contents mean nothing. */
static inline void *tutti_shared_malloc(size_t bytes) {
    void *shared = tutti_simulation() ? tutti_simulation()->share(bytes) : NULL;
    return shared ? shared : malloc(bytes);
}

static inline void tutti_shared_free(void *address) {
    if (!tutti_simulation() || !tutti_simulation()->unshare(address)) free(address);
}

#endif
