#!/bin/bash
# usage: agent.sh SERIAL_PORT
# Runs in the guest. Takes scripts that each end in a zero byte, and answers each with a line
# "STATUS OUTPUT_SIZE ERROR_SIZE" and those two texts.

exec <>"$1" >&0
stty raw -echo clocal 115200
mkdir -p /run/agent
echo "agent ready"
while IFS= read -r -d '' script; do
	(
		set -eo pipefail
		eval "$script"
	) </dev/null >/run/agent/out 2>/run/agent/err
	echo "$? $(stat --printf '%s ' /run/agent/{out,err})"
	cat /run/agent/{out,err}
done
