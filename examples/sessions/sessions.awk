#!/usr/bin/awk -f
# Reducer: reads a user's row of the CSV, if there is one, and then the user's visits in order of time.
# Prints each session's country, user, start, seconds and pages.
function flush() {
	if (pages) printf "%s\t%s\t%.0f\t%.0f\t%d\n", country, user, start, last - start, pages
	pages = 0
}

BEGIN { FS = "\t"; gap = ENVIRON["gap"] + 0 }
NR == 1 || ($1 "") != user { flush(); user = $1 ""; country = "unknown" }
$3 == "user" { country = $4; next }
pages && $2 - last > gap { flush() }
{ if (!pages++) start = $2; last = $2 }
END { flush() }
