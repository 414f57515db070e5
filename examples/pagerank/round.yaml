# examples/pagerank/round.yaml
params:
  from:
  to:
  bonus:    # each page's share of the rank of pages that link nowhere
input: ${from}
records: msgpack
io: msgpack
map: python3 stages.py spread
reduce: python3 stages.py gather
reducers: auto
output: ${to}
