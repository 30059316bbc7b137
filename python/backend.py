"""The build backend of `tutti-mpi`. A wheel holds the tree of `cargo xtask install` as data, which pip
unpacks at the root of the environment."""

from __future__ import annotations

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.build import build_sdist
from hatchling.builders.wheel import WheelBuilder

__all__ = ["build_sdist", "build_wheel"]

SETTINGS = {"profile": "a Cargo profile, such as dev", "tree": "the prefix of an installed Tutti"}
MPICH_ABI = "libmpi.so.12"


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, str | list[str]] | None = None,
    metadata_directory: str | None = None,
) -> str:
    settings = checked(config_settings or {})
    with TemporaryDirectory() as scratch:
        tree, data = Path(settings.get("tree", f"{scratch}/tree")), Path(scratch, "data")
        if "tree" not in settings:
            install(tree, settings.get("profile", "release"))
        elif not (tree / "bin/tutti").is_file():
            sys.exit(f"tutti-mpi: the setting tree is {str(tree)!r}, but must be {SETTINGS['tree']}")
        # A wheel holds no links, so each becomes a copy.
        shutil.copytree(tree, data, symlinks=False)
        # mpi4py's wheels are built for MPICH's ABI, and look for it only here.
        shutil.copy(data / "lib/tutti" / MPICH_ABI, data / "lib")
        [wheel] = DataWheel(data).build(directory=wheel_directory, versions=["standard"])
    return Path(wheel).name


def checked(settings: dict[str, str | list[str]]) -> dict[str, str]:
    """The settings that were given with `--config-settings`. Of a repeated one, the last counts."""
    for name in settings.keys() - SETTINGS.keys():
        known = "; ".join(f"{name} ({meaning})" for name, meaning in SETTINGS.items())
        sys.exit(f"tutti-mpi: there is no setting {name!r}, only: {known}")
    return {name: value if isinstance(value, str) else value[-1] for name, value in settings.items()}


def install(prefix: Path, profile: str) -> None:
    if not shutil.which("cargo"):
        sys.exit("tutti-mpi: building needs Rust, but cargo is not on PATH")
    command = ["cargo", "xtask", "install", f"--profile={profile}", f"--prefix={prefix}"]
    if subprocess.run(command, check=False).returncode:
        sys.exit("tutti-mpi: cargo xtask install failed")


class DataWheel(WheelBuilder):
    """A wheel of a folder's files, for this platform and any Python."""

    def __init__(self, data: Path) -> None:
        super().__init__(str(Path.cwd()))
        self.data = data

    def get_default_build_data(self) -> dict[str, Any]:
        files = filter(Path.is_file, self.data.rglob("*"))
        return super().get_default_build_data() | {
            "pure_python": False,
            "tag": "py3-none-" + sysconfig.get_platform().replace("-", "_"),
            "shared_data": {str(file): str(file.relative_to(self.data)) for file in files},
        }
