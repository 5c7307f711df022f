#!/bin/sh
# Prints a node's listening sockets, and the cgroup of each process that holds one, in a single exec.
# It uses nothing of the image but sh. The caller defines "host", which runs one of the node's programs.
set -euf

tcp=$(host ss -Hlnpt)
udp=$(host ss -Hlnpu)
sctp=
# Asking for SCTP sockets where the protocol is not loaded could load it.
if [ -d /proc/net/sctp ]; then
	sctp=$(host ss -HlnpS)
fi

on_lo=$(host ip -oneline address show dev lo 2>/dev/null) || :

# A heading is longer than a process name can be, so no name can forge one.
printf '==== commatrix section %s\n%s\n' TCP "$tcp" UDP "$udp" SCTP "$sctp" lo "$on_lo" cgroups ''

seen=' '
IFS=,
for word in $tcp,$udp,$sctp; do
	case $word in pid=*[!0-9]*) continue ;; pid=*) pid=${word#pid=} ;; *) continue ;; esac
	case $seen in *" $pid "*) continue ;; esac
	seen="$seen$pid "
	# The process may have ended by now.
	{ while read -r line; do printf '%s %s\n' "$pid" "$line"; done <"/proc/$pid/cgroup"; } 2>/dev/null || :
done
printf '==== commatrix section end\n'
