# shellcheck shell=bash
#
# Throwaway PostgreSQL servers, for scripts to source.  From test/NAME/run:
#
#   source "$(dirname "$0")/../../scripts/lib/server.sh"
#   server_start shard1 log_statement=all
#   server_psql shard1 -c 'SELECT 1'
#
# Servers come from the installation that PG_CONFIG names.  Each listens on
# port 5432 of a Unix socket directory of its own, and not on TCP.  The
# superuser is "postgres", the encoding UTF8 and the locale C.
#
#   server_start NAME [SETTING=VALUE...]
#                             starts a server, after initdb unless its data
#                             directory already holds a cluster (a base backup,
#                             say); the settings last until it stops
#   server_stop NAME [MODE]   stops it: fast (the default), or immediate to
#                             imitate a crash
#   server_use NAME           exports PGHOST, PGPORT, PGUSER and PGDATABASE
#   server_psql NAME [ARG...] runs psql on it, quietly, until the first error
#   server_host NAME          prints its socket directory: libpq's "host"
#   server_data NAME          prints its data directory
#   server_log NAME           prints the path of its log
#   as_server_user COMMAND... runs a command as the servers' owner: the caller,
#                             or "nobody" in place of root
#   server_mkdir DIRECTORY    makes a directory that only that user can enter
#
# Sourcing this file makes the directory $SCRATCH, which the script may use
# too, and sets an EXIT trap that stops the servers and removes it.  A script
# with an EXIT trap of its own must call server_cleanup from there.
#
# Data directories outlive the script if SERVER_DATA_ROOT names a place for
# them.  Logs go to TEST_TMP where that is set, so a failed test keeps them.

SCRATCH=$(mktemp -d "${TMPDIR:-/tmp}/pg_dpp.XXXXXX")
chmod 755 "$SCRATCH"
trap server_cleanup EXIT

# libpq would prefer these to PGHOST, and reach somebody's real server.
unset PGHOSTADDR PGSERVICE

server_host() { echo "$SCRATCH/servers/$1"; }
server_data() { echo "${SERVER_DATA_ROOT:-$SCRATCH/data}/$1"; }
server_log() { echo "${TEST_TMP:-$(server_host "$1")}/$1.log"; }

as_server_user() {
	if ((EUID == 0)); then
		HOME=$SCRATCH setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$@"
	else
		"$@"
	fi
}

# Authentication is "trust", so this mode is what keeps other users out.
server_mkdir() {
	(umask 022 && mkdir -p "$1") && chmod 700 "$1" || return
	((EUID != 0)) || chown nobody "$1"
}

# A server inherits libpq's variables, and postgres_fdw takes its defaults from
# them, so they name the server itself.
server_program() (
	local bindir
	bindir=$("${PG_CONFIG:-pg_config}" --bindir)
	server_use "$2"
	cd / # its user may have no right to the current directory
	as_server_user "$bindir/$1" --pgdata="$(server_data "$2")" "${@:3}" >/dev/null
)

server_start() {
	local name=$1 options
	shift

	server_mkdir "$(server_host "$name")" && server_mkdir "$(server_data "$name")" || return
	if [[ ! -e $(server_data "$name")/PG_VERSION ]]; then
		server_program initdb "$name" --username=postgres --auth=trust --encoding=UTF8 \
			--no-locale --no-sync || return
	fi

	# One query over thousands of partitions locks them all.
	printf -v options ' -c %q' listen_addresses= port=5432 fsync=off \
		unix_socket_directories="$(server_host "$name")" max_locks_per_transaction=1024 "$@"
	if ! server_program pg_ctl "$name" start --log="$(server_log "$name")" --options="$options"; then
		tail -n 20 "$(server_log "$name")" >&2
		return 1
	fi
}

server_stop() {
	server_program pg_ctl "$1" stop --mode="${2:-fast}"
}

server_use() {
	PGHOST=$(server_host "$1")
	export PGHOST PGPORT=5432 PGUSER=postgres PGDATABASE=postgres
}

server_psql() (
	server_use "$1"
	exec "$("${PG_CONFIG:-pg_config}" --bindir)/psql" -X -q -v ON_ERROR_STOP=1 "${@:2}"
)

# Going by our own sockets spares a server that another run has started on a
# kept data directory.  Only kept data is worth a shutdown checkpoint.
server_cleanup() {
	local lock mode=immediate
	[[ -z ${SERVER_DATA_ROOT:-} ]] || mode=fast

	for lock in "$SCRATCH"/servers/*/.s.PGSQL.5432.lock; do
		[[ ! -e $lock ]] || server_stop "$(basename "${lock%/*}")" "$mode" || true
	done
	rm -rf "$SCRATCH"
}

# server_portal NAME STEP...: talks to a server through portal.pl
server_portal() {
	perl "$(dirname "${BASH_SOURCE[0]}")/portal.pl" "$(server_host "$1")/.s.PGSQL.5432" "${@:2}"
}
