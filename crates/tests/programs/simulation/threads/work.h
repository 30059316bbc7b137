/* Work of a known length, on a host of 1 Gf. It is declared, or with an argument really done. */
#include "check.h"
#include <tutti_sim.h>

static bool is_real;

static double cpu_time(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

/* A unit is 5 ms. */
static void work(double units) {
    if (!is_real) tutti_declare_flops(units * 5e6);
    for (double began = cpu_time(); is_real && cpu_time() - began < units * 5e-3;) {}
}

/* Real work comes with the cost of starting and waking threads, which differs among machines. */
static bool is_about(double took, double units) {
    return is_real ? took > 0.75 * units && took < 1.4 * units + 1 : took > units - 1e-3 && took < units + 1e-3;
}

/* A virtual machine may charge a thread for time that it did not get, and a thread that waits unannounced is found by
 * looking at it in real time. So there are several tries. */
#define TAKES(units, ...)                                                             \
    for (int try = 1;; try++) {                                                       \
        double began = MPI_Wtime();                                                   \
        __VA_ARGS__;                                                                  \
        double took = (MPI_Wtime() - began) / 5e-3;                                   \
        if (is_about(took, units)) break;                                             \
        if (try == (is_real ? 20 : 3)) FAIL("%s took %g units", #__VA_ARGS__, took); \
    }
