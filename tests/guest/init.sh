#!/busybox/sh
# shellcheck shell=dash
# The first process of a guest. It builds a system from the host's read-only shares, runs
# /exchange/command, and leaves the output and the exit status in /exchange.

set -eu
export PATH=/busybox

mount_kernel_filesystems() {
	mkdir -p proc sys dev run tmp var/tmp var/lib root
	chmod 1777 tmp var/tmp
	mount -t proc proc proc
	mount -t sysfs sysfs sys
	mount -t cgroup2 cgroup2 sys/fs/cgroup
	mount -t tracefs tracefs sys/kernel/tracing
	mount -t bpf bpf sys/fs/bpf
	mount -t devtmpfs devtmpfs dev
	mkdir dev/pts dev/shm
	mount -t devpts devpts dev/pts
	mount -t tmpfs tmpfs dev/shm
	ln -s /proc/self/fd dev/fd
	ln -s fd/0 dev/stdin
	ln -s fd/1 dev/stdout
	ln -s fd/2 dev/stderr
	echo '+cpu +memory +pids' >sys/fs/cgroup/cgroup.subtree_control
}

mount_shares() {
	while read -r tag options path; do
		mkdir -p ".$path"
		mount -t 9p -o "trans=virtio,version=9p2000.L,msize=512000,$options" "$tag" ".$path"
	done </shares
	for name in bin sbin lib lib64; do
		ln -s "usr/$name" "$name"
	done
}

# Once the root is switched: pivot_root and user namespaces refuse an initramfs or a chroot.
if [ "${1:-}" = run ]; then
	status=0
	sh /exchange/command </dev/null >/exchange/stdout 2>/exchange/stderr || status=$?
	echo "$status" >/exchange/status
	exec reboot -f
fi

for module in /modules/*.ko; do
	insmod "$module"
done
ip link set lo up
hostname guest

mkdir /new
mount -t tmpfs -o mode=755 root /new
cd /new
mount_kernel_filesystems
mount_shares
cp -a /busybox /init .
exec switch_root /new /init run
