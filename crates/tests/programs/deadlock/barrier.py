"""Rank 1 skips a barrier. The argument is the library, which is called as mpi4py would call it."""

import ctypes
import sys

mpi, rank = ctypes.CDLL(sys.argv[1]), ctypes.c_int()
WORLD = ctypes.c_void_p(0x101)


def meet() -> None:
    mpi.MPI_Barrier(WORLD)


mpi.MPI_Init(None, None)
mpi.MPI_Comm_rank(WORLD, ctypes.byref(rank))
if rank.value == 0:
    meet()
mpi.MPI_Finalize()
