"""Merges all C++ files into a few translation units, in the folder given, so that Eigen is parsed seldom."""

import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TEST_UNITS = 2


def files(*patterns: str) -> list[Path]:
    return sorted(path for pattern in patterns for path in ROOT.glob(pattern))


def including(paths: Iterable[Path]) -> str:
    return "".join(f'#include "{path}"  // NOLINT\n' for path in paths)


def side_by_side(programs: list[Path]) -> str:
    """Each program in a namespace of its own. Their headers come first, so that they stay outside it."""
    text = ""
    for path in programs:
        for line in re.findall(r"^#include .*", path.read_text(encoding="utf-8"), re.M):
            beside = path.parent / line.split()[1].strip('"')
            text += including([beside]) if beside.is_file() else f"{line}  // NOLINT\n"
    for k, path in enumerate(programs):
        text += f"namespace program_{k} {{  // NOLINT\n{including([path])}}}\n"
    return text


def units() -> Iterator[str]:
    tests = [path for path in files("tests/**/*_test.cpp") if path.parent.name != "mpi"]
    for k in range(TEST_UNITS):
        yield including(tests[k::TEST_UNITS])
    programs = files("examples/*.cpp", "benchmarks/**/*.cpp", "tests/packaging/**/*.cpp")
    opens_mercer = [path for path in programs if re.search(r"^namespace mercer", path.read_text("utf-8"), re.M)]
    headers = files("include/**/*.hpp", "examples/support/*.hpp")
    yield including(headers) + side_by_side([path for path in programs if path not in opens_mercer])
    for folder in sorted({path.parent for path in files("examples/*/*.cpp")}):
        yield including(sorted(folder.glob("*.cpp")))
    # These keep to namespaces of their own, so only their mains clash.
    yield "".join(
        f"#define main main_{k}  // NOLINT\n{including([path])}#undef main\n" for k, path in enumerate(opens_mercer)
    )
    for path in files("tests/mpi/*.cpp", "tests/fuzz/*.cpp"):
        yield including([path])


if __name__ == "__main__":
    for number, unit in enumerate(units()):
        (Path(sys.argv[1]) / f"unit_{number:02}.cpp").write_text(unit, encoding="utf-8")
