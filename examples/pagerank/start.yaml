params:
  links:
  to:
input: ${links}
io: msgpack
map: python3 stages.py read_links
reduce: python3 stages.py make_pages
reducers: auto
output: ${to}
