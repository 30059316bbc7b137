"""As last_output.c, with Python's streams. The first argument is the library."""

import ctypes
import os
import signal
import sys
from pathlib import Path

mpi, way, rank = ctypes.CDLL(sys.argv[1]), sys.argv[2], ctypes.c_int()
WORLD, INT = ctypes.c_void_p(0x101), ctypes.c_void_p(0x209)

mpi.MPI_Init(None, None)
mpi.MPI_Comm_rank(WORLD, ctypes.byref(rank))
with Path(f"log{rank.value}").open("w") as log:
    print("logged", file=log)
    print(f"line{rank.value}")
    print(f"unfinished{rank.value}", end="")
    mpi.MPI_Barrier(WORLD)
    if rank.value == 0 and way == "crash":
        ctypes.string_at(0)
    if rank.value == 0 and way == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    if rank.value == 0 and way == "abort":
        # Like mpi4py, this keeps the interpreter's lock.
        ctypes.PyDLL(sys.argv[1]).MPI_Abort(WORLD, 3)
    while rank.value == 2 and way != "deadlock":
        pass
    mpi.MPI_Recv(None, 0, INT, rank, 0, WORLD, None)
