#!/bin/sh
# Installs a package on a writable copy of the guest's system, and boots that system.
# It must be the first process of new PID, mount and cgroup namespaces.
#
#   boot_package.sh PACKAGE

set -eu
test "$DWELL_GUEST"

for directory in /run /var/lib /var/log /home; do
	mkdir -p $directory
	mount -t tmpfs -o mode=755 none $directory
done
for directory in /etc /usr; do
	layers=/run/layers$directory
	mkdir -p $layers/upper $layers/work
	mount -t overlay -o lowerdir=$directory,upperdir=$layers/upper,workdir=$layers/work none $directory
done
umount /sys/fs/cgroup
mount -t cgroup2 none /sys/fs/cgroup

# Of the host's services only the journal stays, since each takes an emulated CPU a second.
rm -rf /etc/systemd/system/* /lib/systemd/system/*.wants /lib/systemd/system-generators \
	/etc/dwell /etc/fstab /usr/sbin/policy-rc.d
mkdir /etc/systemd/system/sysinit.target.wants
ln -s /lib/systemd/system/systemd-journald.service /etc/systemd/system/sysinit.target.wants
systemd-id128 new >/etc/machine-id

# The libraries are there, but dpkg's database is new.
mkdir -p /var/lib/dpkg
dpkg --force-depends --install "$1" >/run/dpkg.log 2>&1 || { cat /run/dpkg.log; exit 1; }
# A sample takes an emulated CPU milliseconds.
echo 'frequency = 9' >>/etc/dwell/dwell.conf

container=other exec /lib/systemd/systemd --system --unit=multi-user.target
