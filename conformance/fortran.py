"""Listing and building the Fortran tests of MPICH's test suite.

Fortran's modules belong to one MPI, so each program is compiled by the mpifort under test, when it is
first run. The few facts that the suite's configure would find are filled in here.
"""

import hashlib
import re
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from suite import SOURCE, SUITE, Entry, configure, portable_lines

BUILD = SUITE / "build-fortran"

# The entries in each area are counted, as C's are.
AREAS = {"f77": 104, "f90": 120, "f08": 135}
# Any other name in a template switches an entry on by being empty.
FACTS = {
    "F77_MPI_ADDRESS": "integer*8",
    "F77_MPI_OFFSET": "integer*8",
    "ALLOCMEMF": "allocmemf 1",
    "ALLOCMEMFC": "allocmemf90 1",
    "iodir": "io",
    "rmadir": "rma",
    "spawndir": "spawn",
}
C_FACTS = [
    "F77_NAME_LOWER_USCORE",
    "HAVE_MPI_IO",
    "HAVE_MPI_WIN_CREATE",
    "USE_STRICT_MPI",
    "THREAD_PACKAGE_NAME 1",
] + [f"HAVE_{header}_H" for header in ("STDARG", "STDINT", "STDIO", "STDLIB", "STRING", "UNISTD")]
FORTRAN_FLAGS = ["-O0", "-w", "-fallow-argument-mismatch", "-fcray-pointer"]
SHARED_FILES = threading.Lock()


def filled(template: Path) -> str:
    return re.sub(r"@(\w+)@", lambda name: FACTS.get(name[1], ""), template.read_text())


def entries(area: str) -> list[Entry]:
    if not SOURCE.exists():
        configure()
    found = list(dict.fromkeys(listed(Path(area))))
    if len(found) != AREAS[area]:
        sys.exit(f"{area} has {len(found)} entries, not {AREAS[area]}")
    return found


def listed(folder: Path) -> Iterator[Entry]:
    template = SOURCE / folder / "testlist.in"
    for words in portable_lines(filled(template if template.exists() else template.with_suffix(""))):
        if (SOURCE / folder / words[0]).is_dir():
            yield from listed(folder / words[0])
        else:
            yield Entry.parse(folder, words)


@cache
def prepare(prefix: Path) -> None:
    """Starts the folder afresh if it was built for other headers or modules."""
    headers = b"".join(
        path.read_bytes() for path in sorted((prefix / "include").glob("mpi*")) if path.name != "mpi.h"
    )
    stamp = BUILD / hashlib.sha256(headers).hexdigest()
    if stamp.exists():
        return
    shutil.rmtree(BUILD, ignore_errors=True)
    (BUILD / "include").mkdir(parents=True)
    (BUILD / "include/mpitestconf.h").write_text("".join(f"#define {fact}\n" for fact in C_FACTS))
    for template in SOURCE.glob("f77/*/*.h.in"):
        (BUILD / "include" / template.stem).write_text(filled(template))
    generate_io_programs()
    stamp.touch()


def generate_io_programs() -> None:
    """The suite makes these from templates, and those of f90 from those of f77."""

    def perl(script: str, arguments: list[str | Path], folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        # Its first line names the interpreter, which is for configure to fill in.
        code = (SOURCE / "maint" / script).read_bytes().partition(b"\n")[2]
        subprocess.run(["perl", "-", *arguments], input=code, cwd=folder, capture_output=True, check=True)

    for folder in ("f77/io", "f08/io"):
        templates = [SOURCE / folder / name for name in ("ioharness.defn", "ioharness.tlt")]
        perl("testmerge.in", [f"-defn={SOURCE}/maint/common.defn", *templates], BUILD / folder)
    perl("f77tof90", ["../../f77/io", "."], BUILD / "f90/io")


def sources(program: Path) -> list[Path]:
    """They may be generated, or borrowed from the same folder of another area."""
    folders = [SOURCE / program.parent, BUILD / program.parent, *SOURCE.glob(f"f??/{program.parent.name}")]
    makefile = (folders[0] / "Makefile.am").read_text()
    rule = re.search(rf"^(?:nodist_)?{program.name}_SOURCES *=(.*)", makefile, re.MULTILINE)
    patterns = rule[1].split() if rule else [f"{program.name}.[cfF]*"]
    return [next(path for folder in folders for path in folder.glob(pattern)) for pattern in patterns]


def compiled(source: Path, prefix: Path) -> Path:
    """The object of a source that several programs may share."""
    target = (BUILD / source.relative_to(SOURCE)).with_suffix(".o")
    with SHARED_FILES:
        if not target.exists():
            run_compiler(["-c", source], target, prefix, is_c=source.suffix == ".c")
    return target


def run_compiler(inputs: list[str | Path], target: Path, prefix: Path, *, is_c: bool) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    wrapper: list[str | Path]
    wrapper = [prefix / "bin/mpicc", "-O0", "-w"] if is_c else [prefix / "bin/mpifort", *FORTRAN_FLAGS]
    includes = [f"-I{BUILD}/include", f"-I{SOURCE}/include", f"-I{target.parent}"]
    command: list[str | Path] = [*wrapper, *includes, *inputs, "-o", target]
    subprocess.run(command, cwd=target.parent, capture_output=True, text=True, errors="replace", check=True)


def build(entry: Entry, prefix: Path) -> str | None:
    """Builds an entry's program unless it is there, and gives the compiler's complaint, if any."""
    with SHARED_FILES:
        prepare(prefix)
    if (BUILD / entry.program).exists():
        return None
    own = sources(entry.program)
    is_c = all(source.suffix == ".c" for source in own)
    patterns = ["mtest.c", "mtest_common.c", "mtest_single.c"] if is_c else [f"mtest_{entry.area}.f*"]
    helpers = [path for pattern in patterns for path in (SOURCE / "util").glob(pattern)]
    try:
        inputs: list[str | Path] = [compiled(path, prefix) if path.suffix == ".c" else path for path in own]
        inputs += [compiled(path, prefix) for path in helpers]
        run_compiler(inputs, BUILD / entry.program, prefix, is_c=False)
    except subprocess.CalledProcessError as failure:
        return str(failure.stderr)
    return None
