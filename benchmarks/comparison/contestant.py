"""Runs mercer or a peer in a process of its own, so that they share neither threads nor memory."""

import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from time import monotonic

from comparison.exchange import read_matrix
from comparison.job import BENCHMARKS, Array, thread_count

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
BLAS_OVERRIDES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")  # these can hold a peer's BLAS to a narrower kernel
ENOUGH_SECONDS = 5.0  # runs are not repeated once they add up to this
LEAST_SECONDS = 1.5  # a scheduler can take a second to spread a new process's threads over the cores
LONG_SECONDS = 30.0  # beside a run this long, warming up costs nothing, so the first run counts


class ContestantError(Exception):
    """The process ended without an answer."""


@dataclass(frozen=True)
class Timing:
    name: str
    seconds: float
    peak_bytes: int | None


@dataclass(frozen=True)
class Contestant:
    """A process that, for each line that it reads, runs the job, writes FOLDER/answer and prints the seconds."""

    name: str
    process: "subprocess.Popen[bytes]"
    folder: Path

    def answer(self) -> tuple[Array, float]:
        """With its seconds. Also serves as the warm-up, which pays for imports and just-in-time compilation."""
        seconds = self._run()
        return read_matrix(self.folder / "answer"), seconds

    def time(self, repeats: int, warm_up: float) -> Timing:
        times = [warm_up if warm_up > LONG_SECONDS else self._run()]
        settled = monotonic() + LEAST_SECONDS
        while sum(times) < ENOUGH_SECONDS and (len(times) < repeats or monotonic() < settled):
            times.append(self._run())
        return Timing(self.name, min(times), self._peak_bytes())

    def _run(self) -> float:
        assert self.process.stdin is not None
        assert self.process.stdout is not None
        with suppress(BrokenPipeError):
            self.process.stdin.write(b"\n")
        if reply := self.process.stdout.readline():
            return float(reply)
        raise ContestantError(f"{self.name} failed with status {self.process.wait()}")

    def _peak_bytes(self) -> int | None:
        """From /proc, where there is one: getrusage would count the memory of this process too."""
        status = Path(f"/proc/{self.process.pid}/status")
        peak = re.search(r"VmHWM:\s*(\d+) kB", status.read_text()) if status.exists() else None
        return 1024 * int(peak[1]) if peak else None


@contextmanager
def started(name: str, command: Sequence[str | Path], folder: Path) -> Iterator[Contestant]:
    environment = {key: value for key, value in os.environ.items() if key not in BLAS_OVERRIDES}
    environment |= dict.fromkeys(THREAD_VARIABLES, str(thread_count()))
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=0, env=environment, cwd=BENCHMARKS) as process:
        yield Contestant(name, process, folder)
