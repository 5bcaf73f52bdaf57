#!/bin/bash
# usage: serve.sh BUILD_ID FILE
# Answers one HTTP request on its standard streams, as a debuginfod that has one file.

read -r _ path _
while read -r header && [ "$header" != $'\r' ]; do :; done
if [[ $path == /buildid/$1/* ]]; then
	printf 'HTTP/1.0 200 OK\r\nContent-Length: %s\r\n\r\n' "$(stat -c %s "$2")"
	cat "$2"
else
	printf 'HTTP/1.0 404 Not Found\r\n\r\n'
fi
