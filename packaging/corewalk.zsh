#compdef corewalk

local -a help limits analysis many subcommands

help=('(- *)'{-h,--help}'[show the options]')
limits=(
	'--timeout=[time limit for each core]:seconds'
	'--max-memory=[memory limit for each core]:MiB'
)
analysis=(
	$help $limits
	'--exe=[the executable, if it has moved]:executable:_files'
	'--sysroot=[root of the crashed system]:folder:_files -/'
	'*--search=[also look here for binaries and debuginfo]:folder:_files -/'
	'--perf-map=[names for JIT code]:perf map:_files'
	'--no-cache[neither read nor write the cache]'
	'--max-frames=[frames kept of each thread; 0 is all]:frames'
	'--variables[also show arguments and locals]'
	'--color=[when to use colour]:when:(auto always never)'
)
many=(
	$analysis
	'--format=[format of the report]:format:(text json ndjson junit markdown html)'
	'--baseline=[an earlier JSON result]:result:_files'
	'--fail-on=[when to exit with 3]:what:(never crash new)'
	{-j+,--jobs=}'[cores analysed at once]:jobs'
)
subcommands=(
	'triage:group the crashes in cores and folders'
	'run:run a command, then triage its cores'
	'watch:report each crash that systemd-coredump records'
	'doctor:see where cores go, and how to get them'
)

local subcommand
if ((CURRENT > 2 && $subcommands[(I)${(b)words[2]}:*])); then
	subcommand=$words[2]
	shift words
	((CURRENT--))
fi

case $subcommand in
triage)
	_arguments -S $many '*:core or folder:_files'
	;;
run)
	local dashes=$words[(i)--]
	if ((dashes < CURRENT)); then
		shift $dashes words
		((CURRENT -= dashes))
		_normal
	else
		_arguments $many {-o+,--output=}'[write the report here]:report:_files'
	fi
	;;
watch)
	_arguments $help $limits \
		'--keep-days=[delete older reports]:days' \
		'--keep-size=[size of all reports]:MiB' \
		'--keep-repeats=[reports kept of one crash]:reports'
	;;
doctor)
	_arguments $help
	;;
*)
	((CURRENT == 2)) && _describe command subcommands
	_arguments -S $analysis '(- *)--version[show the version]' \
		'--format=[format of the report]:format:(text json ndjson sentry sentry-envelope)' \
		{-c+,--core=}'[the core, after an executable]:core:_files' '1:core:_files'
	;;
esac
