#!/usr/bin/env python3
"""Give gomr jobs far larger than its memory budget, check their results, and print the peak memory of each."""

import argparse
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

sys.dont_write_bytecode = True
import bench  # noqa: E402

BUDGET = "512MiB"
MOST_PEAK_MB = 700
MOST_SLOWDOWN = 13  # of a sort ten times as large


def shell(command: str, folder: Path) -> str:
    argv = ["bash", "-c", f"export LC_ALL=C; {command}"]
    return subprocess.run(argv, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def check(what: str, got: object, want: object) -> None:
    if got != want:
        sys.exit(f"{what}: got {got!r}, want {want!r}")


def report(name: str, seconds: float, peak_mib: int) -> bool:
    """Print one row, and say whether its peak is within bounds."""
    peak_mb = peak_mib * 2**20 / bench.MB
    held = peak_mb < MOST_PEAK_MB
    print(f"  {name:<36}{seconds:8.2f} s{peak_mb:7.0f} MB{'' if held else f'  over {MOST_PEAK_MB} MB'}", flush=True)
    return held


def line_digest(folder: Path) -> tuple[int, int]:
    """The number of lines in a folder's files, and a sum over them that ignores their order."""
    count = total = 0
    for path in folder.iterdir():
        with path.open("rb") as stream:
            while lines := stream.readlines(1 << 20):
                count += len(lines)
                total += sum(map(hash, lines))
    return count, total


def sort(gomr: str, options: argparse.Namespace, scale: float, scratch: Path) -> tuple[float, bool]:
    """The yardstick's sort: its median seconds, and whether its memory is within bounds."""
    work = bench.WORKLOADS["sort"]
    source = bench.prepare(work, options.data, scale, options.seed)
    runs = []
    for number in range(options.runs):
        runs.append(bench.timed(bench.streaming_command(gomr, work), source, scratch))
        if number == 0:
            shell("sort --check --stable -k1,1 out/part-00000", scratch)
            check("the sorted lines", line_digest(scratch / "out"), line_digest(source))
        shutil.rmtree(scratch / "out")
    seconds = statistics.median(s for s, _ in runs)
    name = f"sort of {work.size * scale / bench.MB:,.0f} MB"
    return seconds, report(name, seconds, max(peak for _, peak in runs))


def extreme(gomr: str, scratch: Path, name: str, source: str, want: str, mapper: str = "cat") -> bool:
    """Run a job on what the command `source` prints; its reducer's input must be what `want` prints."""
    shell(f"{source} >in", scratch)
    job = f'{gomr} -input "$IN" -output out -mapper {shlex.quote(mapper)} -reducer cksum'
    seconds, peak = bench.timed(job, scratch / "in", scratch)
    check(name, (scratch / "out/part-00000").read_text().strip(), shell(f"{want} | cksum", scratch))
    shutil.rmtree(scratch / "out")
    return report(name, seconds, peak)


def main() -> int:
    options = bench.parse(bench.common_parser(__doc__))
    gomr = shlex.join([*options.gomr, "--memory", BUDGET])
    size, lines = int(1000 * bench.MB * options.scale), int(50_000_000 * options.scale)

    print(f"With --memory {BUDGET}:")
    options.data.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=options.data) as folder:
        scratch = Path(folder)
        usual, usual_held = sort(gomr, options, options.scale, scratch)
        large, large_held = sort(gomr, options, options.scale * 10, scratch)
        held = [
            usual_held,
            large_held,
            extreme(
                gomr,
                scratch,
                f"one key with {size / bench.MB:,.0f} MB of values",
                source=f"seq {size // 100} | mawk '{{ printf \"key\\t%099d\\n\", $0 }}'",
                want="cat in",
            ),
            extreme(
                gomr,
                scratch,
                f"{lines:,} empty lines",
                source=f"yes '' | head -n {lines}",
                want=f"yes $'\\t' | head -n {lines}",
            ),
            extreme(
                gomr,
                scratch,
                f"{size / bench.MB:,.0f} MB on stderr",
                source="printf 'key\\tvalue\\n'",
                want="cat in",
                mapper=f"sh -c 'yes the same complaint again | head -c {size} >&2; cat'",
            ),
        ]
    slowdown = large / usual
    print(f"limits: ten times the input takes {slowdown:.1f} times as long to sort (at most {MOST_SLOWDOWN})")
    return 0 if all(held) and slowdown <= MOST_SLOWDOWN else 1


if __name__ == "__main__":
    sys.exit(main())
