// As stage.py.
const assert = require("node:assert");
const { decodeMultiStream, encode } = require("@msgpack/msgpack");

const cargo = { bytes: Buffer.from([0, 10, 9, 255]), list: [null, true, -1.5, 2 ** 40, -200], text: "é\n".repeat(200) };
const write = (key, value) => process.stdout.write(encode([key, value]));

async function map(records) {
  for await (const [offset, line] of records) {
    for (const word of line.split(" ")) write([word.length, word], [1, offset, cargo]);
  }
}

async function reduce(records, finish) {
  let group;
  for await (const [key, [count, offset, carried]] of records) {
    assert.deepStrictEqual({ ...carried, bytes: Buffer.from(carried.bytes) }, cargo);
    if (group?.key[1] !== key[1]) {
      if (group) finish(group);
      group = { key, count: 0, offset };
    }
    group.count += count;
  }
  if (group) finish(group);
}

const records = decodeMultiStream(process.stdin);
({
  map: () => map(records),
  sum: () => reduce(records, ({ key, count, offset }) => write(key, [count, offset, cargo])),
  show: () => reduce(records, ({ key, count, offset }) => write(key[1], `${count} ${offset}`)),
})[process.argv[2]]();
