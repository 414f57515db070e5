#!/usr/bin/awk -f
# Mapper of one whole document: prints each word, the document, and the word's share of all its words.
{
	count = split(tolower($0), words, /[^a-z]+/)
	for (i = 1; i <= count; i++)
		if (words[i] != "") { times[words[i]]++; total++ }
}
END {
	for (word in times)
		printf "%s\t%s\t%.17g\n", word, ENVIRON["GOMR_INPUT_FILE"], times[word] / total
}
