# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# Completion for rdgram. The commands and options come from its own --help.

_rdgram_offer()
{
	mapfile -t COMPREPLY < <(compgen -W "$1" -- "$2")
}

_rdgram_files()
{
	compopt -o filenames 2>/dev/null
	mapfile -t COMPREPLY < <(compgen -f -- "$1")
}

# _rdgram_addresses PROGRAM CURRENT WORD: bash replaces only CURRENT, which follows a colon of WORD.
_rdgram_addresses()
{
	local address

	while read -r address _; do
		[[ $3 = u* ]] || address=${address#udp://}
		address=${address//[][]/}
		[[ $address != "$3"* ]] || COMPREPLY+=("${address:${#3}-${#2}}")
	done < <("$1" devices 2>/dev/null | tail -n +2)
}

# _rdgram_value HELP OPTION: what the help calls the option's value, if it takes one.
_rdgram_value()
{
	local pattern="^  (${2}, --[a-z-]+|(-., |    )${2}) ([^ ]+)" line

	[[ $2 =~ ^--?[a-zA-Z0-9-]+$ ]] || return 0
	while IFS= read -r line; do
		[[ ! $line =~ $pattern ]] || echo "${BASH_REMATCH[3]}"
	done <<<"$1"
}

_rdgram()
{
	local program=$1 current=$2 line=${COMP_LINE:0:COMP_POINT}
	local help value words word arguments=0

	# COMP_WORDS would have an address in pieces, cut at each colon.
	read -ra words <<<"${line//=/ }"
	[[ $line = *[\ =] ]] || unset 'words[-1]'
	COMPREPLY=()

	if [[ ${#words[@]} = 1 || ${words[*]:1} = help ]]; then
		help=$("$program" --help 2>/dev/null | sed -nE 's/^  (-., )?([a-z-]+) .*/\2/p')
		_rdgram_offer "$help" "$current"
		return
	fi

	help=$("$program" "${words[1]}" --help 2>/dev/null) || return 0
	value=
	for word in "${words[@]:2}"; do
		if [ -n "$value" ]; then
			value=
		elif [[ $word = -?* ]]; then
			value=$(_rdgram_value "$help" "$word")
		else
			arguments=$((arguments + 1))
		fi
	done

	if [[ $value = *'|'* ]]; then
		_rdgram_offer "${value//|/ }" "$current"
	elif [ "$value" = FILE ]; then
		_rdgram_files "$current"
	elif [ "$value" = ADDRESS ]; then
		_rdgram_addresses "$program" "$current" "${line##*[ =]}"
	elif [ -n "$value" ]; then
		return
	elif [[ $current = -* ]]; then
		_rdgram_offer "$(sed -nE 's/^  (-., |    )(--[a-z-]+).*/\2/p' <<<"$help")" "$current"
	elif [[ $arguments = 0 && $help = *'... ADDR'* ]]; then
		compopt -o nospace 2>/dev/null
		mapfile -t COMPREPLY < <(compgen -A hostname -S : -- "$current")
	elif [[ $arguments = 1 && $help = *'ADDR [FILE]'* ]]; then
		_rdgram_files "$current"
	fi
}

complete -F _rdgram rdgram
