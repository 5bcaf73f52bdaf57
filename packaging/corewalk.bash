# Completion of corewalk for bash.
# shellcheck shell=bash

_corewalk_options() {
	local limits='--timeout --max-memory'
	local analysis="--exe --sysroot --search --perf-map --no-cache --format --max-frames
		--variables --color $limits"
	local many="$analysis --baseline --fail-on --jobs"

	case $1 in
	triage) echo "$many" ;;
	run) echo "$many --output" ;;
	watch) echo "--keep-days --keep-size --keep-repeats $limits" ;;
	doctor) ;;
	*) echo "$analysis --core --version" ;;
	esac
}

_corewalk_offer() {
	mapfile -t COMPREPLY < <(compgen -W "$1" -- "$cur")
}

# Fails unless the word is the value of an option.
_corewalk_value() {
	case $prev in
	--format)
		case $1 in
		triage | run) _corewalk_offer 'text json ndjson junit markdown html' ;;
		*) _corewalk_offer 'text json ndjson sentry sentry-envelope' ;;
		esac
		;;
	--color) _corewalk_offer 'auto always never' ;;
	--fail-on) _corewalk_offer 'never crash new' ;;
	--search | --sysroot) _filedir -d ;;
	-c | --core | --exe | --perf-map | --baseline | -o | --output) _filedir ;;
	-j | --jobs | --max-* | --keep-* | --timeout) ;;
	*) return 1 ;;
	esac
	return 0
}

_corewalk() {
	# shellcheck disable=SC2034 # _init_completion sets them all
	local cur prev words cword split command='' i
	_init_completion -s || return
	((cword > 1)) && command=${words[1]}

	if [[ $command == run ]]; then
		for ((i = 2; i < COMP_CWORD; i++)); do
			if [[ ${COMP_WORDS[i]} == -- ]]; then
				_command_offset $((i + 1))
				return
			fi
		done
	fi

	_corewalk_value "$command" && return
	if [[ $cur == -* ]]; then
		_corewalk_offer "$(_corewalk_options "$command") --help"
	elif [[ $command == run ]]; then
		_corewalk_offer --
	elif [[ $command != watch && $command != doctor ]]; then
		((cword == 1)) && _corewalk_offer 'triage run watch doctor'
		_filedir
	fi
}

complete -F _corewalk corewalk
