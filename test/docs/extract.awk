# Turns a page of the manual into a script for psql.
#
# A fenced "sql" block is an example.  A later "text" block shows what it
# prints, and "text stock" what it prints with pg_dpp off.  For such a block at
# line N, the file N.shown gets its lines and the script writes N.printed.
#
# A table row that ends in "| `table` | `condition` |" claims that the condition
# prunes that table.  $1 in it is a date, and the parameter of a generic plan.

function run_example() {
	printf "%s", example
	has_run = 1
}

function finish_example() {
	if (!has_run)
		run_example()
	example = ""
}

function check_output() {
	shown = NR ".shown"
	print "\\out " NR ".printed"
	if ($2 == "stock")
		print "SET pg_dpp.enabled = off;"
	run_example()
	if ($2 == "stock")
		print "RESET pg_dpp.enabled;"
	print "\\out"
}

fence != "" && /^```$/ { fence = ""; next }
fence == "```sql" { example = example $0 "\n"; next }
fence == "```text" { print >shown; next }
fence != "" { next }

/^```/ {
	fence = $1
	if (fence == "```sql") {
		finish_example()
		has_run = 0
	} else if (fence == "```text")
		check_output()
}

/^\|.* \| `(sales|orders|products)` \| `[^`]*` \|$/ {
	finish_example()
	has_run = 1
	n = split($0, parts, "`")
	printf "SELECT test.form_prunes('%s', $form$%s$form$) \\g (tuples_only format=unaligned) %d.form\n",
		parts[n - 3], parts[n - 1], NR
}

END { finish_example() }
