# shellcheck shell=bash
#
# Checks for a suite that needs servers of its own.  Source server.sh first.
#
#   check NAME EXPECTED ACTUAL   passes if the two strings are equal
#   check_sql SERVER [ARG...]    runs psql, whose output is the checks; an SQL
#                                error is a failed check
#   define_checks SERVER         creates the functions of checks.sql
#   query SERVER SQL             prints a bare result
#   wait_until SERVER SQL        polls until the result is true
#   has_module NAME              is it installed?  Says "# skipping" if not
#   can_learn                    are there summaries on this version?  The same
#   finish                       exits, with a non-zero status if a check failed

failed=0

check() {
	if [[ $2 == "$3" ]]; then
		echo "ok - $1"
	else
		printf 'not ok - %s\n# expected: %s\n# got: %s\n' "$1" "$2" "$3"
		failed=1
	fi
}

check_sql() {
	local output status=0

	output=$(server_psql "$1" --no-align --tuples-only "${@:2}" 2>"$SCRATCH/errors") || status=$?
	[[ -z $output ]] || grep -v '^$' <<<"$output" || true
	if ((status != 0)); then
		echo "not ok - psql ended with status $status"
		tail -n 20 "$SCRATCH/errors" | sed 's/^/# /'
	fi
	if ((status != 0)) || grep -q '^not ok ' <<<"$output"; then
		failed=1
	fi
}

define_checks() {
	server_psql "$1" --file="$(dirname "${BASH_SOURCE[0]}")/checks.sql"
}

query() {
	server_psql "$1" --no-align --tuples-only --command="$2"
}

wait_until() {
	local deadline=$((SECONDS + 60))

	until [[ $(query "$1" "$2") == t ]]; do
		if ((SECONDS > deadline)); then
			echo "not ok - gave up waiting for: $2"
			exit 1
		fi
		sleep 0.05
	done
}

has_module() {
	compgen -G "$("$PG_CONFIG" --pkglibdir)/$1.*" >/dev/null && return
	[[ -e $("$PG_CONFIG" --sharedir)/extension/$1.control ]] && return
	echo "# skipping the checks with $1: it is not installed"
	return 1
}

can_learn() {
	[[ $("$PG_CONFIG" --version) == "PostgreSQL 19"* ]] || return 0
	echo "# skipping the checks of summaries: nothing is learned on PostgreSQL 19"
	return 1
}

finish() {
	exit "$failed"
}
