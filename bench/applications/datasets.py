"""Parallel HDF5: a file is written collectively, and each rank reads back its neighbor's part.

In hdf5-columns the ranks' columns alternate. In hdf5-chunks their rows share compressed chunks.
"""

import sys

import h5py
import numpy as np
from numpy.typing import NDArray
from timing import WORLD, report

SIDE = 512
WHOLE: NDArray[np.float64] = np.arange(SIDE**2, dtype="f8").reshape(SIDE, SIDE)


def columns(rank: int) -> tuple[slice, slice]:
    return slice(None), slice(rank, None, WORLD.size)


def rows(rank: int) -> tuple[slice, slice]:
    return slice(rank * SIDE // WORLD.size, (rank + 1) * SIDE // WORLD.size), slice(None)


part, storage = {
    "hdf5-columns": (columns, {}),
    "hdf5-chunks": (rows, {"chunks": (48, 48), "compression": 1}),
}[sys.argv[1]]
own, next_ranks = part(WORLD.rank), part((WORLD.rank + 1) % WORLD.size)


def write_and_read() -> None:
    with h5py.File("data.h5", "w", driver="mpio", comm=WORLD) as file:
        dataset = file.create_dataset("values", WHOLE.shape, WHOLE.dtype, **storage)
        with dataset.collective:
            dataset[own] = WHOLE[own]
    with h5py.File("data.h5", "r", driver="mpio", comm=WORLD) as file:
        dataset = file["values"]
        with dataset.collective:
            assert (dataset[next_ranks] == WHOLE[next_ranks]).all()


report(write_and_read)
