# Usage: perl pause.pl cursor|unnamed QUERY COMMAND...
#
# Prints the first two rows of QUERY, and runs the shell's COMMAND between them.  The rows come
# from a cursor, or from the unnamed portal, which libpq cannot suspend.
use strict;
use warnings;
use IO::Socket::UNIX;

$SIG{PIPE} = 'IGNORE';

my ($portal, $query, @command) = @ARGV;
my $socket = IO::Socket::UNIX->new(Peer => "$ENV{PGHOST}/.s.PGSQL.$ENV{PGPORT}") or die $!;

# Sends pairs of a type and a body, the last of which must make the server ready for more.
sub ask {
	while (my ($type, $body) = splice(@_, 0, 2)) {
		print $socket $type, pack('N', length($body) + 4), $body;
	}
	for (my $type = ''; $type ne 'Z';) {
		read($socket, my $head, 5) or die 'the session has ended';
		($type, my $size) = unpack('aN', $head);
		read($socket, my $answer, $size - 4);
		die $answer =~ tr/\0/ /r if $type eq 'E';
		print unpack('x2 N/a', $answer), "\n" if $type eq 'D';
	}
}

my @open = (P => "\0$query\0\0\0", B => "\0" x 8, S => '');
my @fetch = (E => pack('xN', 1), S => '');

if ($portal eq 'cursor') {
	@open = (Q => "DECLARE c NO SCROLL CURSOR FOR $query\0");
	@fetch = (Q => "FETCH c\0");
}
ask('' => pack('N', 3 << 16) . "user\0$ENV{PGUSER}\0\0");
ask(Q => "SET pg_dpp.force = on; BEGIN\0");
ask(@open);
ask(@fetch);
system(@command) == 0 or die 'the command failed';
ask(@fetch);
