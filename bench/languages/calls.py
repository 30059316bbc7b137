"""As calls.c."""

import sys
from array import array

from mpi4py import MPI

world, reduces, count = MPI.COMM_WORLD, sys.argv[1] == "allreduce", int(sys.argv[2])
following, previous = (world.rank + 1) % world.size, (world.rank - 1) % world.size
sent, received = (memoryview(array("d", bytes(8 * (count + 1))))[1:] for _ in range(2))
calls, seconds = 1, 0.0
while seconds < 0.02:
    calls *= 2
    sent[:] = array("d", [calls]) * count
    world.Barrier()
    start = MPI.Wtime()
    for _ in range(calls):
        if reduces:
            world.Allreduce(sent, received)
        else:
            world.Sendrecv(sent, following, 0, received, previous, 0)
    own = MPI.Wtime() - start
    if received[-1] != calls * (world.size if reduces else 1):
        world.Abort(2)
    seconds = world.allreduce(own, MPI.MAX)
if world.rank == 0:
    print(f"{seconds * 1e6 / calls:.4f}")
