/* Loads the libraries that its arguments name, as an interpreter loads modules, and calls the MPI_Init of each.
 * Ranks: custom
 */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW | RTLD_LOCAL);
        if (!library) return puts(dlerror()), 1;
        /* As for a module's own calls, a preloaded library comes first. */
        int (*init)(int *, char ***) = dlsym(RTLD_DEFAULT, "MPI_Init");
        if (!init) init = dlsym(library, "MPI_Init");
        init(NULL, NULL);
        printf("started %d\n", i);
        fflush(stdout);
    }
}
