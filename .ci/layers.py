"""Checks that each folder of include/mercer includes only earlier layers, and that opt-in libraries stay opt-in."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

INCLUDE = Path(__file__).resolve().parent.parent / "include"
LAYERS = ["core", "linalg", "operators", "kernels", "spectral", "solvers", "selection", "estimators"]
ALLOWED = {layer: LAYERS[: k + 1] for k, layer in enumerate(LAYERS)} | {
    "risk": ["core", "linalg", "risk"],
    "sparse": [*LAYERS, "sparse"],
    "tune": [*LAYERS, "tune"],
    "io": [*LAYERS, "mercer.hpp", "sparse", "io"],  # it rebuilds every kernel
    "mpi": [*LAYERS, "mpi"],
}
# Other libraries, by the start of their headers' names, and the top-level headers that may reach them.
LIBRARIES = {"LBFGS": ["tune"], "nanoflann": ["sparse", "io"], "nlohmann/": ["io"], "mpi.h": ["mpi"]}


def includes(header: str) -> list[str]:
    path = INCLUDE / header
    return re.findall(r'^#include [<"]([^>"]+)', path.read_text(encoding="utf-8"), re.M) if path.is_file() else []


def reached_from(header: str, seen: set[str]) -> set[str]:
    for other in set(includes(header)) - seen:
        seen.add(other)
        reached_from(other, seen)
    return seen


def layer_faults(header: str) -> Iterator[str]:
    folder = header.split("/")[1]
    if folder not in ALLOWED:
        yield f"{header}: {folder} is not one of the layers in {Path(__file__).name}"
        return
    for other in includes(header):
        parts = other.split("/")
        if parts[0] == "mercer" and parts[1] not in [*ALLOWED[folder], "version.hpp"]:
            yield f"{header} includes {other}, but {folder} may include only {', '.join(ALLOWED[folder])}"


def faults() -> Iterator[str]:
    reached: set[str] = set()
    for top in sorted(INCLUDE.glob("mercer/*.hpp")):
        needs = reached_from(f"mercer/{top.name}", set())
        reached |= needs
        for library, users in LIBRARIES.items():
            if top.stem not in users and any(need.startswith(library) for need in needs):
                yield f"mercer/{top.name} needs {library}, which only {' and '.join(users)} may"
    for path in sorted(INCLUDE.glob("mercer/*/**/*.hpp")):
        header = path.relative_to(INCLUDE).as_posix()
        yield from layer_faults(header)
        if header not in reached:
            yield f"{header} is included by no top-level header, so it is never precompiled"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or 0)
