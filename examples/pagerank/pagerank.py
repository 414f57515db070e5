#!/usr/bin/env python3
"""Rank the pages of a graph: run round.yaml until the ranks settle, and print them, best first."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
UNIT = 10**9  # as in stages.py


def run(job: str, *arguments: str) -> None:
    """Run a job. Its report is shown only if it fails."""
    done = subprocess.run(["gomr", "run", HERE / job, *arguments], stderr=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(done.stderr)


def counted(job: str, to: Path, *arguments: str) -> dict[str, int]:
    """Run a job into a folder, and return its counters."""
    summary = to.with_suffix(".json")
    run(job, f"to={to}", f"--summary={summary}", *arguments)
    return dict(json.loads(summary.read_text())["steps"][0]["counters"]["pagerank"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("links", type=Path, help="a file, folder or glob of lines: a page, a tab, a page it links to")
    parser.add_argument("--tolerance", type=float, default=1e-5, help="stop below this mean change of a rank")
    parser.add_argument("--rounds", type=int, default=100, help="give up after so many")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory(prefix="pagerank-", dir=Path.cwd()) as work:
        ranks = Path(work, "0")
        counters = counted("start.yaml", ranks, f"links={options.links.absolute()}")
        pages = counters["pages"]
        if not pages:
            sys.exit(f"{options.links} holds no links")
        for number in range(1, options.rounds + 1):
            before, ranks = ranks, Path(work, str(number))
            counters = counted("round.yaml", ranks, f"from={before}", f"bonus={counters['stranded'] / UNIT / pages}")
            shutil.rmtree(before)
            change = counters["change"] / UNIT / pages
            print(f"round {number}: ranks changed by {change:.2g}", file=sys.stderr)
            if change < options.tolerance:
                run("show.yaml", f"from={ranks}")
                return
    sys.exit(f"the ranks did not settle in {options.rounds} rounds; raise --rounds or --tolerance")


if __name__ == "__main__":
    main()
