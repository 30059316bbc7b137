"""Rank 1 goes wrong in the way that the second argument names. The first is the library."""

import ctypes
import importlib
import sys
import threading
import time
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.append(str(Path(__file__).with_name("site-packages")))
solver, way = importlib.import_module("solver"), sys.argv[2]


def go_wrong() -> None:
    if way == "exception":
        raise ValueError(way)
    if way == "crash":
        ctypes.memset(8, 0, 1)  # crash
    if way == "error":
        solver.meet(None)  # error
    if way == "caught":
        try:
            raise ValueError(way)
        except ValueError:
            # As a test runner does.
            sys.last_type, sys.last_value, sys.last_traceback = sys.exc_info()
    if way == "sleeps":
        print("started")
        time.sleep(100)  # sleeps


if way == "exception":
    # As NumPy's, this thread keeps the job from being taken for deadlocked.
    threading.Thread(target=time.sleep, args=[100], daemon=True).start()
if solver.rank.value == 1:
    go_wrong()
if way == "caught":
    time.sleep(2 if solver.rank.value == 0 else 0)
elif way != "deadlock" or solver.rank.value == 0:
    solver.meet()  # deadlock
