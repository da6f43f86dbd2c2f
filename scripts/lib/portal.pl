# Usage: perl portal.pl SOCKET BEFORE QUERY BETWEEN AFTER
#
# Binds QUERY to a named portal, which libpq cannot do, and executes it.  The other
# commands run before, between and after those steps.  Prints each row's one column.
use strict;
use warnings;
use IO::Socket::UNIX;

my ($path, $before, $query, $between, $after) = @ARGV;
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
exchange(message('Q', "$before\0"));
exchange(message('P', pack('Z*Z*n', '', $query, 0)), message('B', pack('Z*Z*n3', 'named', '', 0, 0, 0)), message('S', ''));
exchange(message('Q', "$between\0"));
exchange(message('E', pack('Z*N', 'named', 0)), message('S', ''));
exchange(message('Q', "$after\0"));
