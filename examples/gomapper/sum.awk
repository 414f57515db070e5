#!/usr/bin/awk -f
# Reducer or combiner: adds up each key's numbers. A key's lines arrive together.
function flush() { if (NR) printf "%s\t%.0f\n", key, total }

BEGIN { FS = "\t" }
# Joining "" makes awk compare keys as text, so that 7 and 07 stay apart.
NR > 1 && ($1 "") != key { flush(); total = 0 }
{ key = $1 ""; total += $2 }
END { flush() }
