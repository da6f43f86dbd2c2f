# Usage: perl portal.pl SOCKET STEP...
#
# A client for what libpq cannot do: name a portal, or take only some of its rows.  It prints
# each row's one column.  The steps are:
#
#   query SQL             a simple query
#   bind PORTAL SQL       '' is the unnamed portal
#   execute PORTAL ROWS   0 for all
#   shell COMMAND
use strict;
use warnings;
use IO::Socket::UNIX;

# An ended session is reported by the next read.
$SIG{PIPE} = 'IGNORE';

my $path = shift;
my $server = IO::Socket::UNIX->new(Peer => $path) or die "$path: $!";

sub message {
	my ($type, $body) = @_;
	return $type . pack('N', length($body) + 4) . $body;
}

# Sends messages, and reads the answers until the server is ready for more.
sub exchange {
	print $server @_;
	while (read($server, my $header, 5)) {
		my ($type, $length) = unpack('aN', $header);
		read($server, my $body, $length - 4);
		die $body =~ tr/\0/ /r if $type eq 'E';
		print substr($body, 6), "\n" if $type eq 'D';
		return if $type eq 'Z';
	}
	die 'the server closed the connection';
}

exchange(message('', pack('nn', 3, 0) . "user\0postgres\0\0"));
while (my ($step, $argument) = splice(@ARGV, 0, 2)) {
	if ($step eq 'query') {
		exchange(message('Q', "$argument\0"));
	} elsif ($step eq 'bind') {
		exchange(message('P', pack('Z*Z*n', '', shift, 0)), message('B', pack('Z*Z*n3', $argument, '', 0, 0, 0)), message('S', ''));
	} elsif ($step eq 'execute') {
		exchange(message('E', pack('Z*N', $argument, shift)), message('S', ''));
	} elsif ($step eq 'shell') {
		system($argument) == 0 or die "$argument failed";
	} else {
		die "unknown step $step";
	}
}
