# shellcheck shell=bash
#
# Counts checks: lines that read "ok - name" or "not ok - name".
#
#   note_status NAME STATUS FILE   adds a failed check to the output in FILE if
#                                  NAME failed without printing one
#   tally FILE                     prints "N passed, N failed"; succeeds if some
#                                  passed and none failed

note_status() {
	if (($2 != 0)) && ! grep -q '^not ok ' "$3"; then
		echo "not ok - $1 ended with status $2" | tee -a "$3"
	fi
}

tally() {
	awk '/^ok / { passed++ }
		/^not ok / { failed++ }
		END { printf "%d passed, %d failed\n", passed, failed; exit failed || !passed }' "$1"
}
