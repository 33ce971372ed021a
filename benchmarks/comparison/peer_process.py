"""A peer's side of a comparison: `python -m comparison.peer_process JOB PEER FOLDER`. See Contestant."""

import os
import sys
import time
from pathlib import Path

from comparison.exchange import read_inputs, write_matrix
from comparison.job import load_job


def serve(job_name: str, peer_name: str, folder: Path) -> None:
    peer = next(peer for peer in load_job(job_name).peers if peer.name == peer_name)
    inputs = read_inputs(folder)
    with os.fdopen(os.dup(sys.stdout.fileno()), "w") as replies:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # some libraries print
        for _ in sys.stdin:
            start = time.perf_counter()
            answer = peer.run(**inputs)
            seconds = time.perf_counter() - start
            write_matrix(folder / "answer", answer)
            print(seconds, file=replies, flush=True)


if __name__ == "__main__":
    serve(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
