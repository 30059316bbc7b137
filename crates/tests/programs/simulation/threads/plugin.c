/* As a library, this uses OpenMP. As a program, it loads that library, so OpenMP's runtime is not among its own. */
#include "work.h"

#ifdef _OPENMP
void compute(void) {
#pragma omp critical
    work(1);
    TAKES(1, _Pragma("omp parallel for schedule(dynamic)") FOR(i, 8) work(1));
}
#else
int main(int argc, char **argv) {
    start();
    TAKES(3, work(1), ((void (*)(void))dlsym(dlopen(argv[1], RTLD_NOW | RTLD_LOCAL), "compute"))());
    return MPI_Finalize();
}
#endif
