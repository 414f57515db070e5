#!/usr/bin/awk -f
# Mapper: for each run of k bases in a FASTQ read, prints the lesser of it and its reverse complement, a tab and 1.
BEGIN { k = ENVIRON["k"] + 0; pair["A"] = "T"; pair["C"] = "G"; pair["G"] = "C"; pair["T"] = "A" }
NR % 4 == 2 {
	count = split(toupper($0), runs, /[^ACGT]+/)
	for (r = 1; r <= count; r++) {
		size = length(runs[r])
		reverse = ""
		for (i = size; i >= 1; i--)
			reverse = reverse pair[substr(runs[r], i, 1)]
		for (i = 1; i + k - 1 <= size; i++) {
			one = substr(runs[r], i, k)
			other = substr(reverse, size - i - k + 2, k)
			print (one < other ? one : other) "\t1"
		}
	}
}
