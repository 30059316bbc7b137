/* OpenMP's constructs take the time that they would on 8 cores. */
#include "work.h"
#include <omp.h>

static void loop(int threads, int iterations) {
#pragma omp parallel for num_threads(threads)
    FOR(i, iterations) work(1);
}

static void serial_parts(void) {
    work(1);
#pragma omp parallel
    {
        work(1);
#pragma omp barrier
#pragma omp single
        work(1);
#pragma omp critical
        work(0.5);
    }
}

static void slowest_in_each_phase(void) {
#pragma omp parallel
    FOR(phase, 3) {
        work(omp_get_thread_num() == phase ? 2 : 0.25);
#pragma omp barrier
    }
}

/* The first iteration takes as long as the others do on the other seven threads. */
static void dynamic(void) {
#pragma omp parallel for schedule(dynamic)
    FOR(i, 1 + 7 * 30) work(i ? 0.1 : 3);
}

static void tasks(void) {
#pragma omp parallel
#pragma omp single
    {
        FOR(i, 16) {
#pragma omp task
            work(1);
        }
#pragma omp taskwait
        work(1);
    }
}

static void overlap(void) {
#pragma omp parallel
    {
        if (omp_get_thread_num() > 0) work(2);
#pragma omp master
        MPI_Barrier(WORLD), usleep(15000);
    }
}

static int reduce_tasks(void) {
    int sum = 0;
#pragma omp parallel reduction(task, + : sum)
    {
#pragma omp task in_reduction(+ : sum)
        sum++;
    }
    return sum;
}

int main(int argc, char **argv) {
    is_real = argc > 1;
    start_with(MPI_THREAD_FUNNELED);
    EQUAL(omp_get_max_threads(), 8);
    TAKES(8, loop(1, 8));
    TAKES(2, loop(4, 8));
    TAKES(2, loop(8, 16));
    TAKES(4, loop(32, 32));
    TAKES(7, serial_parts());
    TAKES(6, slowest_in_each_phase());
    TAKES(3, dynamic());
    TAKES(3, tasks());
    TAKES(3, overlap());
    EQUAL(reduce_tasks(), 8);
    return MPI_Finalize();
}
