#!/usr/bin/awk -f
# Mapper: for each run of the letters a to z, in either case, prints the word, a tab and 1.
{
	count = split(tolower($0), words, /[^a-z]+/)
	for (i = 1; i <= count; i++)
		if (words[i] != "")
			print words[i] "\t1"
}
