#!/usr/bin/awk -f
# Reducer: reads what terms.awk prints, by word, and prints each word, document and score.
# The file n holds the number of documents.
function flush(    i) {
	for (i = 1; i <= held; i++)
		printf "%s\t%s\t%.6f\n", word, document[i], share[i] * log(documents / held)
	held = 0
}

BEGIN { FS = "\t"; getline documents <"n" }
($1 "") != word { flush(); word = $1 "" }
{ document[++held] = $2; share[held] = $3 }
END { flush() }
