"""The mappers and reducers of PageRank. The argument names one. A page's record is [name, [rank, links]]."""

import itertools
import os
import sys
from collections.abc import Iterator
from typing import Any

import msgpack  # type: ignore[import-untyped]

Records = Iterator[tuple[Any, Any]]
DAMPING = 0.85
UNIT = 10**9  # counters are integers, so ranks are counted in billionths


def count(name: str, amount: int) -> None:
    print(f"reporter:counter:pagerank,{name},{amount}", file=sys.stderr)


def by_page(records: Records) -> Iterator[tuple[str, list[Any]]]:
    for page, group in itertools.groupby(records, lambda record: record[0]):
        yield page, [value for _, value in group]


def read_links(records: Records) -> Records:
    for _offset, line in records:
        if line:
            source, target = line.split("\t")
            yield source, [target]
            yield target, []


def make_pages(records: Records) -> Records:
    pages = dead_ends = 0
    for page, values in by_page(records):
        links = sorted(set(itertools.chain.from_iterable(values)))
        pages += 1
        dead_ends += not links
        yield page, [1.0, links]
    count("pages", pages)
    count("stranded", dead_ends * UNIT)


def spread(records: Records) -> Records:
    for page, (rank, links) in records:
        yield page, [rank, links]
        for target in links:
            yield target, rank / len(links)


def gather(records: Records) -> Records:
    bonus = float(os.environ["bonus"])
    change = stranded = 0.0
    for page, values in by_page(records):
        ((before, links),) = (value for value in values if isinstance(value, list))
        rank = 1 - DAMPING + DAMPING * (bonus + sum(value for value in values if isinstance(value, float)))
        change += abs(rank - before)
        stranded += 0 if links else rank
        yield page, [rank, links]
    count("change", round(change * UNIT))
    count("stranded", round(stranded * UNIT))


def main() -> None:
    records = msgpack.Unpacker(sys.stdin.buffer)
    if sys.argv[1] == "show":
        for page, (rank, _links) in records:
            print(f"{page}\t{rank:.4f}")
        return
    stage = {stage.__name__: stage for stage in (read_links, make_pages, spread, gather)}[sys.argv[1]]
    sys.stdout.buffer.writelines(map(msgpack.Packer().pack, stage(records)))


if __name__ == "__main__":
    main()
