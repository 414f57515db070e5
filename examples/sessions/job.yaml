# examples/sessions/job.yaml
name: sessions
params:
  users: users.csv
  logs: logs/*.tsv
  gap: 1800
  out: stdout
input:
  - path: ${users}
    records: csv
    header: skip
    map: ./users.awk
  - path: ${logs}
    map: awk -F'\t' '{ print $1 "\t" $2 "\tvisit" }'
group_by: 1
sort_by: [2 numeric]
reduce: ./sessions.awk
output: ${out}
