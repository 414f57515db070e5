# examples/gomapper/job.yaml
name: traffic
params:
  requests: requests.jsonl
  out: stdout
input: ${requests}
map: ./traffic
combine: ./sum.awk
reduce: ./sum.awk
output: ${out}
