/* Calls on the host's memory stay out of the library's lock once a GPU is in use.
 * Uses a GPU. Ranks: 2 */
#include "../environment/parallel_calls.h"
#include "gpu.h"

int main(void) {
    start_with(MPI_THREAD_MULTIPLE);
    use_gpu(rank);
    return run_parallel_calls();
}
