#!/usr/bin/awk -f
# Mapper: prints the id and the country, which are the first two columns and have no quotes.
# Later columns may be quoted, and so may run on over several lines.
BEGIN { FS = "," }
!quoted { print $1 "\t0\tuser\t" $2 }
gsub(/"/, "&") % 2 { quoted = !quoted }
