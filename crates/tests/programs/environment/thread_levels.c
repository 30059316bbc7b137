/* Each rank asks for a different thread level, and gets it.
 * Ranks: 4 */
#include "check.h"

static void *ask(void *is_main) { return MPI_Is_thread_main(is_main), NULL; }

int main(int argc, char **argv) {
    int levels[] = {MPI_THREAD_SINGLE, MPI_THREAD_FUNNELED, MPI_THREAD_SERIALIZED, MPI_THREAD_MULTIPLE};
    int wanted = levels[atoi(getenv("PMI_RANK"))];
    EQUAL(GET(int, MPI_Init_thread, &argc, &argv, wanted), wanted);
    EQUAL(GET(int, MPI_Query_thread), wanted);
    CHECK(GET(int, MPI_Is_thread_main));
    if (wanted != MPI_THREAD_SINGLE) {
        int is_main = true;
        pthread_t thread;
        pthread_create(&thread, NULL, ask, &is_main), pthread_join(thread, NULL);
        CHECK(!is_main);
    }
    EQUAL(sum_over(WORLD, 1), 4);
    return MPI_Finalize();
}
