# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# Shared by the lab's scripts on the host.

# shellcheck disable=SC2034 # used by the scripts that source this file
CACHE=$(realpath -m "${RDGRAM_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/rdgram}")

# shellcheck disable=SC2034
LAB=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")

# The commit that today's code must stay compatible with.
# shellcheck disable=SC2034
RELEASED=e508f6b

# depmod and its kin are not on an ordinary user's path.
PATH=$PATH:/usr/sbin:/sbin

say()
{
	echo "${0##*/}: $*" >&2
}

die()
{
	say "$@"
	exit 1
}

as_root()
{
	if [ "$EUID" = 0 ]; then
		"$@"
	elif command -v sudo >/dev/null; then
		sudo "$@"
	else
		die "there is no sudo here; run this as root and try again: $*"
	fi
}

# kernel_info NAME: set SUITE, MACHINE and RELEASES from the table. Fails if it is not there.
kernel_info()
{
	# shellcheck disable=SC2034 # for the caller
	read -r _ SUITE MACHINE RELEASES < <(awk -v name="$1" '$1 == name ""' "$LAB/kernels")
}
