# examples/kmers/job.yaml
name: kmers
params:
  reads: reads.fq
  k: 21
  out: stdout
input: ${reads}
records: lines:4
map: ./kmers.awk
combine: ./sum.awk
reduce: ./sum.awk
reducers: auto
output: ${out}
