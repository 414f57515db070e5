# examples/tfidf/job.yaml
name: tfidf
params:
  texts: texts/*.txt
  out: stdout
steps:
  - name: documents
    input: ${texts}
    records: paths
    split: pack
    group_by: none
    reduce: wc -l
  - name: scores
    input: ${texts}
    split: file
    files: {n: "step:documents"}
    map: ./terms.awk
    reduce: ./score.awk
  - name: rank
    sort_by: [2, 3 numeric desc, 1]
    output: ${out}
