"""A word count in msgpack. The argument is map, sum or show. A key is [length, word]."""

import itertools
import sys

import msgpack

# What must come through every stage as it is.
CARGO = {"bytes": b"\x00\n\t\xff", "list": [None, True, -1.5, 2**40, -200], "text": "é\n" * 200}


def write(key, value):
    sys.stdout.buffer.write(msgpack.packb([key, value]))


records = msgpack.Unpacker(sys.stdin.buffer)
if sys.argv[1] == "map":
    for offset, line in records:
        for word in line.split():
            write([len(word), word], [1, offset, CARGO])
else:
    for key, group in itertools.groupby(records, lambda record: record[0]):
        counts, offsets, cargoes = zip(*(value for _, value in group), strict=True)
        assert all(cargo == CARGO for cargo in cargoes)
        if sys.argv[1] == "sum":
            write(key, [sum(counts), offsets[0], CARGO])
        else:
            write(key[1], f"{sum(counts)} {offsets[0]}")
