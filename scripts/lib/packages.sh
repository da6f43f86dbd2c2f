# shellcheck shell=bash
#
# Finds what the build needs, and on Debian installs what is missing.
#
#   install_packages PACKAGE...   installs those that are not installed yet
#   require_postgres              exports PG_CONFIG, as an absolute path, and
#                                 sets PG_MAJOR

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

as_root() {
	if ((EUID == 0)); then
		"$@"
	elif command -v sudo >/dev/null; then
		sudo "$@"
	else
		die "packages are missing and there is no sudo; run this once as root"
	fi
}

install_packages() {
	local package missing=() status=0
	command -v apt-get >/dev/null || die "please install the equivalent of Debian's $*"

	for package; do
		[[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
			missing+=("$package")
	done
	((${#missing[@]} > 0)) || return 0

	echo "Installing ${missing[*]}"
	as_root apt-get update -qq

	# Left alone, Debian's server package creates a cluster and starts it.
	local no_cluster=/etc/postgresql-common/createcluster.d/pg_dpp.conf
	echo 'create_main_cluster = false' | as_root install -D -m 644 /dev/stdin "$no_cluster"
	as_root env DEBIAN_FRONTEND=noninteractive \
		apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null || status=$?
	as_root rm "$no_cluster"
	((status == 0)) || die "could not install ${missing[*]}"
}

# A pg_config may come with the client library alone.
has_server_and_headers() {
	[[ -x $("$1" --bindir 2>/dev/null)/postgres ]] &&
		[[ -e $("$1" --includedir-server)/postgres.h ]]
}

# The newest supported server that is installed, or else the release's default.
debian_major() {
	local major
	for major in 18 17 16 15; do
		if [[ -x /usr/lib/postgresql/$major/bin/postgres ]]; then
			echo "$major"
			return
		fi
	done
	command -v apt-get >/dev/null || die "please install PostgreSQL 15 to 18, and set PG_CONFIG"
	as_root apt-get update -qq >&2
	apt-cache depends postgresql | sed -n 's/^ *Depends: postgresql-\([0-9]*\)$/\1/p'
}

require_postgres() {
	if [[ -z ${PG_CONFIG:-} ]] && ! has_server_and_headers pg_config; then
		local major
		major=$(debian_major) || exit
		install_packages "postgresql-$major" "postgresql-server-dev-$major" libpq-dev
		PG_CONFIG=/usr/lib/postgresql/$major/bin/pg_config
	fi
	if ! command -v make >/dev/null || ! command -v cc >/dev/null; then
		install_packages make gcc libc6-dev
	fi

	has_server_and_headers "${PG_CONFIG:=pg_config}" ||
		die "PG_CONFIG=$PG_CONFIG does not lead to a server and its headers"
	PG_CONFIG=$(realpath -s "$(command -v "$PG_CONFIG")")
	export PG_CONFIG
	# shellcheck disable=SC2034 # for the caller
	PG_MAJOR=$("$PG_CONFIG" --version | sed 's/^PostgreSQL \([0-9]*\).*/\1/')
}
