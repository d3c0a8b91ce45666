"""deploy/dwell.service, under a real systemd."""

import os
from pathlib import Path

import pytest

from harness import CHECKOUT, DWELL
from harness.daemon import Request
from harness.stacks import MAIN
from harness.waiting import wait_until
from harness.workload import Workload

PORT = 9747
AS_NOBODY = ("setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups")


def is_healthy():
    try:
        return Request(PORT, "/healthz").reply().status == 200
    except ConnectionRefusedError:
        return False


@pytest.mark.guest
@pytest.mark.guest_only
def test_the_service_sees_another_users_stacks_and_their_debug_files(outside):
    # Its sandbox has a /tmp of its own.
    home = Path("/var/lib/service-test")
    home.mkdir()
    (home / "dwell").write_bytes(DWELL.read_bytes())
    (home / "dwell").chmod(0o755)
    unit = (CHECKOUT / "deploy" / "dwell.service").read_text()
    (home / "dwell.service").write_text(
        unit.replace("/usr/local/bin", str(home)) + "[Unit]\nDefaultDependencies=no\n")

    environment = {**os.environ, "container": "other", "SYSTEMD_UNIT_PATH": str(home),
                   "SYSTEMD_GENERATOR_PATH": str(home / "none")}
    systemd = outside.start("unshare", "--pid", "--fork", "--mount-proc", "--cgroup", "sh", "-c",
                            "umount /sys/fs/cgroup && mount -t cgroup2 none /sys/fs/cgroup && "
                            "exec /lib/systemd/systemd --system --unit=dwell.service",
                            env=environment)
    wait_until(is_healthy, "the service is collecting")
    init = Path(f"/proc/{systemd.pid}/task/{systemd.pid}/children").read_text().strip()
    Workload(outside, "stacks/marked",
             wrapper=("nsenter", "--target", init, "--pid", *AS_NOBODY))

    def is_whole_and_named():
        profile = Request(PORT, "/profile?seconds=1&type=wall&comm=marked").profile()
        return profile.samples and all(";".join(sample.names).startswith(MAIN)
                                       for sample in profile.samples)

    # An emulated CPU takes seconds to read libc's debug file, which names a frame of MAIN.
    wait_until(is_whole_and_named, "the workload's stack is whole and named")
