# shellcheck shell=bash
#
# Installs pg_dpp without writing to the PostgreSQL that PG_CONFIG names.
#
# PostgreSQL finds its libraries and extensions relative to its executables.
# So a directory that repeats the installation's paths, as DESTDIR does, and
# holds links to its files, is a second installation that we can add to.
#
#   mirror_postgres ROOT        makes such a directory, without any pg_dpp
#   use_mirror ROOT             points PG_CONFIG and PATH at it
#   install_privately SOURCE    does both, building and installing pg_dpp from
#                               SOURCE in between; objects go to BUILD_DIR if
#                               that is set, so that the next build is short
#
# Source packages.sh and server.sh first.

# conda writes its prefix over a long placeholder in each program, and pads the
# rest with NULs.  The placeholder's length is compiled in, which defeats
# PostgreSQL's own relocation; but the padding has room for our root as well.
move_conda_program() {
	PREFIX=$2 ROOT=$3 perl -0777 -i -pe '
		my $room = length $ENV{ROOT};
		s/\0\K(\Q$ENV{PREFIX}\E\/[^\0]*)\0{$room}(?=\0)/$ENV{ROOT}$1/g' "$1"
}

mirror_postgres() (
	local root=$1 option directory program
	umask 022

	for option in --bindir --pkglibdir --sharedir; do
		directory=$("$PG_CONFIG" "$option")
		mkdir -p "$root$directory"
		cp -R --symbolic-link "$directory/." "$root$directory"
		find "$root$directory" -name 'pg_dpp*' -prune -exec rm -r {} +
	done
	[[ ! -L $root$("$PG_CONFIG" --sharedir)/extension ]] ||
		die "cannot mirror an installation whose extension directory is a link"

	# These follow links to learn where they are, so they must be real files.
	directory=$("$PG_CONFIG" --bindir)
	for program in postgres initdb pg_ctl pg_config; do
		cp --remove-destination "$directory/$program" "$root$directory"
		[[ ! -d ${directory%/*}/conda-meta ]] ||
			move_conda_program "$root$directory/$program" "${directory%/*}" "$root"
	done
	[[ $("$root$directory/pg_config" --sharedir) == "$root"/* ]] ||
		die "the PostgreSQL in $directory cannot be relocated"

	# Nothing is installed in these, but test programs are built against them.
	for option in --includedir --pkgincludedir --libdir; do
		directory=$("$PG_CONFIG" "$option")
		mkdir -p "$root${directory%/*}"
		if [[ ! -e $root$directory ]]; then
			ln -s "$directory" "$root$directory"
		elif [[ $option == --libdir && ! -e $root$directory/libpq.so ]]; then
			ln -s "$directory"/libpq.* "$root$directory"
		fi
	done
)

use_mirror() {
	local bindir
	bindir=$1$("$PG_CONFIG" --bindir)
	export PG_CONFIG=$bindir/pg_config PATH=$bindir:$PATH
}

install_privately() {
	local root=$SCRATCH/root build=${BUILD_DIR:-$SCRATCH/build}

	echo "Building pg_dpp for $("$PG_CONFIG" --version)"
	mirror_postgres "$root"
	mkdir -p "$build"
	# Bitcode would double the build time, and the JIT inlines nothing of ours.
	make -s -j"$(nproc)" -C "$build" -f "$1/Makefile" install \
		PG_CONFIG="$PG_CONFIG" DESTDIR="$root" with_llvm=no
	use_mirror "$root"
}
