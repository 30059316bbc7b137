/* For `mpicc --smpi`. Tutti has no model checker, so these do what they do in SMPI without it. */
#ifndef TUTTI_SMPI_MODELCHECKER_H
#define TUTTI_SMPI_MODELCHECKER_H

#include "../mpi.h"

#define MC_assert(condition) xbt_assert(condition)
#define MC_ignore(address, bytes) ((void)(address), (void)(bytes))

#endif
