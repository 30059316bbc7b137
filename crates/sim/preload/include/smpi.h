/* See smpi/smpi.h. */
#include "smpi/smpi.h"
