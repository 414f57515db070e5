# examples/sort/job.yaml
name: sort
params:
  table: readings.tsv
  out:
input: ${table}
sort_by: [2 numeric desc, 1]
reducers: 4
output: ${out}
