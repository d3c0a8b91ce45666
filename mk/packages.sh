#!/bin/sh
# Names or installs the packages of packages.txt that this machine lacks.
#
#   packages.sh check|install PURPOSE...

set -eu

list=$(dirname "$0")/packages.txt
policy=/usr/sbin/policy-rc.d

missing_packages() {
	wanted=$(awk -v purposes=" $* " 'NF > 1 && index(purposes, " " $1 " ") { print $2 }' "$list")
	# shellcheck disable=SC2086
	installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' $wanted 2>/dev/null || true)
	echo "$wanted" | sort -u | while read -r package; do
		echo "$installed" | grep -qxF "installed $package" || printf ' %s' "$package"
	done
}

# Debian starts a server as it installs it, unless this file forbids that.
forbid_service_starts() {
	[ ! -e $policy ] || return 0
	trap 'rm -f $policy' EXIT
	trap 'exit 1' HUP INT TERM
	printf '#!/bin/sh\nexit 101\n' >$policy
	chmod +x $policy
}

# It also enables the server for the next boot.
disable_services_of() {
	command -v systemctl >/dev/null || return 0
	awk -v packages=" $* " '!/^#/ && $3 && index(packages, " " $2 " ") { print $3 }' "$list" |
		sort -u | while read -r service; do
		systemctl --quiet disable "$service"
		[ ! -d /run/systemd/system ] || systemctl stop "$service"
	done
}

install_packages() {
	echo "Installing $*"
	forbid_service_starts
	export DEBIAN_FRONTEND=noninteractive
	apt-get -qq update || echo "Going on with the package lists that are here." >&2
	apt-get -qq -o DPkg::Lock::Timeout=300 install --no-install-recommends "$@"
	disable_services_of "$@"
}

action=$1
shift

# Other systems name their packages differently; there the compiler says what is missing.
command -v dpkg-query >/dev/null || exit 0

missing=$(missing_packages "$@")
[ -n "$missing" ] || exit 0

if [ "$action" = install ] && [ "$(id -u)" = 0 ]; then
	# shellcheck disable=SC2086
	install_packages $missing
	exit
fi

cat >&2 <<END
Packages are missing. Install them with:
  sudo apt-get install --no-install-recommends$missing
If you have them from elsewhere, add PACKAGES=true to the make command.
END
exit 1
