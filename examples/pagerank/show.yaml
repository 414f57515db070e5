params:
  from:
input: ${from}
records: msgpack
io: {map_in: msgpack}
map: python3 stages.py show
sort_by: [2 numeric desc, 1]
