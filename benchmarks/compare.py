"""Prints a Markdown table of mercer against the fastest peer that agrees with it. Progress goes to stderr."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from comparison.contestant import ContestantError, Timing, started
from comparison.exchange import write_inputs
from comparison.job import Job, Peer, job_names, load_job, thread_count
from comparison.plot import draw_scaling

COLUMNS = ("job", "size", "mercer", "fastest peer", "ratio", "memory, mercer / peer", "share of peak rate")


def remark(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def table_row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(cells) + " |"


def megabytes(timing: Timing) -> str:
    return "?" if timing.peak_bytes is None else f"{timing.peak_bytes / 1e6:,.0f} MB"


def result_cells(ours: Timing, peers: Sequence[Timing], none_left: str) -> list[str]:
    if not peers:
        return [f"{ours.seconds:.3g} s", none_left, "", megabytes(ours)]
    best = min(peers, key=lambda timing: timing.seconds)
    return [
        f"{ours.seconds:.3g} s",
        f"{best.seconds:.3g} s ({best.name})",
        f"{best.seconds / ours.seconds:.1f}×",
        f"{megabytes(ours)} / {megabytes(best)}",
    ]


def chosen_peers(job: Job, arguments: argparse.Namespace) -> list[Peer]:
    return [peer for peer in job.peers if arguments.peers is None or peer.name in arguments.peers]


def share_of_peak(job: Job, size: int, ours: Timing, program: Path) -> str:
    if job.operations is None:
        return ""
    peak = float(subprocess.check_output([program, "--peak"]))
    return f"{job.operations(size) / ours.seconds / peak:.0%} of {peak / 1e9:.0f} GFLOP/s"


def compare(name: str, size: int, folder: Path, arguments: argparse.Namespace) -> tuple[list[Timing], bool]:
    """Prints one row. Returns the timings, and False if peers were tried and none agreed."""
    job = load_job(name)
    inputs = job.inputs(size)
    write_inputs(folder, inputs)
    program = (arguments.programs / name).resolve()
    with started("mercer", [program, folder, *inputs], folder) as mercer:
        answer, warm_up = mercer.answer()
        ours = mercer.time(arguments.repeats, warm_up)
    remark(f"{name}, {size:,}: mercer {ours.seconds:.3g} s")

    peers = [peer for peer in chosen_peers(job, arguments) if size <= peer.largest_size]
    timings = []
    for peer in peers:
        command = [sys.executable, "-m", "comparison.peer_process", name, peer.name, str(folder)]
        try:
            with started(peer.name, command, folder) as contestant:
                theirs, warm_up = contestant.answer()
                gap = job.disagreement(answer, theirs, inputs)
                if gap <= job.tolerance:
                    timings.append(contestant.time(arguments.repeats, warm_up))
                    remark(f"  {peer.name} {timings[-1].seconds:.3g} s, and agrees to {gap:.1e}")
                else:
                    remark(f"  {peer.name} is not timed: it differs by {gap:.1e}, beyond {job.tolerance:.1e}")
        except ContestantError as error:
            remark(f"  {error}")
    cells = result_cells(ours, timings, "none agrees" if peers else "none tried")
    print(table_row([job.title, f"{size:,}", *cells, share_of_peak(job, size, ours, program)]), flush=True)
    return [ours, *timings], bool(timings) or not peers


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benchmarks/run compare", description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"default: all of {', '.join(job_names())}")
    parser.add_argument("--sizes", nargs="+", type=int, metavar="N", help="in place of each job's own")
    parser.add_argument("--peers", nargs="*", metavar="NAME", help="only these; with no name, mercer alone")
    parser.add_argument(
        "--repeats", type=int, default=5, help="the best of this many runs counts; fewer if they are long"
    )
    parser.add_argument("--plot", type=Path, metavar="PNG", help="also draw time against size")
    parser.add_argument("--programs", type=Path, default=Path(), help="the folder of the jobs' built programs")
    parser.add_argument("--needs", type=Path, help="only write the chosen jobs and their packages to this folder")
    arguments = parser.parse_args()
    if unknown := set(arguments.jobs) - set(job_names()):
        parser.error(f"no job is called {', '.join(sorted(unknown))}. The jobs are {', '.join(job_names())}.")
    arguments.jobs = arguments.jobs or job_names()
    return arguments


def write_needs(arguments: argparse.Namespace) -> None:
    peers = [peer for name in arguments.jobs for peer in chosen_peers(load_job(name), arguments)]
    packages = {"numpy"}.union(*(peer.packages for peer in peers), ["matplotlib"] if arguments.plot else [])
    (arguments.needs / "requirements.txt").write_text("\n".join(sorted(packages)) + "\n")
    (arguments.needs / "jobs.txt").write_text(";".join(arguments.jobs))


def main() -> int:
    arguments = parse_arguments()
    if arguments.needs:
        write_needs(arguments)
        return 0
    remark(f"Each side has {thread_count()} threads.")
    print(table_row(COLUMNS), table_row(["---"] * len(COLUMNS)), sep="\n", flush=True)
    succeeded = True
    curves: dict[str, dict[str, list[tuple[int, float]]]] = {}
    for name in arguments.jobs:
        for size in arguments.sizes or load_job(name).sizes:
            with tempfile.TemporaryDirectory() as folder:
                try:
                    timings, agreed = compare(name, size, Path(folder), arguments)
                except (ContestantError, FileNotFoundError) as error:  # the latter if MERCER_DATA lacks a job's data
                    remark(f"{name}, {size:,}: {error}")
                    timings, agreed = [], False
            succeeded &= agreed
            for timing in timings:
                curves.setdefault(load_job(name).title, {}).setdefault(timing.name, []).append((size, timing.seconds))
    if arguments.plot:
        draw_scaling(curves, arguments.plot)
    return 0 if succeeded else 1


if __name__ == "__main__":
    sys.exit(main())
