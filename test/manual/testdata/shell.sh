# shellcheck shell=bash
# Runs the script $1 with no program on PATH. Every command that is not the shell's own goes to the test, on port $2,
# and gets its output from there. So bash does the parsing, and the test decides what may run.
cat=$(command -v cat)
port=$2

command_not_found_handle() {
	local input
	input=$("$cat" && echo .) # waits for the command before it in a pipe
	exec 3<>"/dev/tcp/127.0.0.1/$port"
	printf '%s\0' "${BASH_LINENO[0]}" "$PWD" "${input%.}" $# "$@" >&3
	"$cat" <&3
}

# A path would get past that function.
refuse_paths() {
	[[ ! $BASH_COMMAND =~ ^([A-Za-z_]+=[^\ \$\"\']*\ )*[~.[:alnum:]_-]*/ ]] && return
	echo "$BASH_COMMAND: name the program without a path" >&2
	return 1
}

enable -n kill
shopt -s extdebug
trap refuse_paths DEBUG
# shellcheck disable=SC2123
PATH=/nowhere
# shellcheck disable=SC1090
source "$1"
wait
