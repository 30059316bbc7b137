/* Buffered sends, reductions and windows of each kind need no lock that threads on other objects hold.
 * Ranks: 2 */
#include "parallel_calls.h"

int main(void) {
    start_with(MPI_THREAD_MULTIPLE);
    return run_parallel_calls();
}
