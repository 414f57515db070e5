# examples/wordcount/job.yaml
name: wordcount
params:
  text: river.txt
  out: stdout
input: ${text}
map: ./words.awk
combine: ./sum.awk
reduce: ./sum.awk
output: ${out}
