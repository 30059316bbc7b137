"""Pi as the area under 4 / (1 + x * x) from 0 to 1. The ranks take strips in turn, and add up their areas.

mpiexec -n 4 python examples/pi.py
"""

from mpi4py import MPI

STRIPS = 100_000

world = MPI.COMM_WORLD
middles = ((strip + 0.5) / STRIPS for strip in range(world.rank, STRIPS, world.size))
pi = world.reduce(sum(4 / (1 + x * x) for x in middles) / STRIPS)
if world.rank == 0:
    print(f"pi is {pi:.8f} on {world.size} ranks")
