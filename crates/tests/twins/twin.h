/* What every pair of twins shares. tests/twins/twin.rs says how to write one. */
#pragma once
#include "check.h"

/* Which of the two is running. */
#define WRONG (getenv("TWIN_IS_WRONG") != NULL)

#define IGNORE MPI_STATUS_IGNORE
