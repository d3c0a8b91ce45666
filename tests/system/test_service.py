"""The Debian package under a real systemd: one machine's life, from its first boot to a purge."""

import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from harness import BUILD, CHECKOUT, DWELL, PATIENCE_S, waiting
from harness.cgroup import Cgroup
from harness.daemon import Request
from harness.stacks import MAIN
from harness.workload import workload_path

pytestmark = [pytest.mark.package, pytest.mark.guest_only]

PORT = 9747
SHOP = """[Service]
User=nobody
ExecStart=sh -c 'exec /home/shop/generator <>/run/rounds'
"""
SHOP_PROFILE = "/profile?type=cpu&last=1h&unit=shop.service"


def wait_until(is_so, what):
    """Asks rarely, since all emulated CPUs share one real one."""
    waiting.wait_until(lambda: is_so() or time.sleep(1), what)


class Machine:
    def __init__(self, cgroup):
        version = subprocess.check_output([DWELL, "--version"], text=True).split()[1]
        self.package, = BUILD.glob(f"dwell_{version}_*.deb")
        boot = cgroup.start("unshare", "--pid", "--fork", "--mount-proc", "--cgroup",
                            CHECKOUT / "tests/guest/boot_package.sh", self.package)
        wait_until(lambda: boot.poll() is not None or is_healthy(), "the service is collecting")
        assert boot.poll() is None
        self.init = Path(f"/proc/{boot.pid}/task/{boot.pid}/children").read_text().strip()
        self.root = Path(f"/proc/{self.init}/root")

    def run(self, script):
        result = subprocess.run(["nsenter", "--target", self.init, "--pid", "--mount", "--cgroup",
                                 "sh", "-ec", script], capture_output=True, text=True,
                                timeout=PATIENCE_S)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def show(self, unit="dwell"):
        lines = self.run(f"systemctl show -p MainPID,NRestarts,ActiveState,StatusText {unit}")
        return dict(line.split("=", 1) for line in lines.splitlines())

    def uses_sock_diag(self) -> bool:
        """dwell closes that socket if it gets no answer through it."""
        sockets = self.run(f"readlink /proc/{self.show()['MainPID']}/fd/* || true")
        diags = re.findall(r"^\w+ 4 .* (\d+) *$", self.run("cat /proc/net/netlink"), re.MULTILINE)
        return any(f"socket:[{inode}]" in sockets for inode in diags)

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)


def is_healthy():
    try:
        return Request(PORT, "/healthz").reply().status == 200
    except ConnectionError:
        return False


@pytest.fixture(scope="module")
def machine():
    # dwell looks for a unit's name from the root of the cgroups, and passes only through slices.
    with Cgroup(name="machine.slice") as cgroup:
        yield Machine(cgroup)


def test_it_starts_at_boot_as_its_own_user_and_lacks_nothing(machine):
    unit = machine.show()
    assert unit["ActiveState"] == "active"
    assert unit["StatusText"] == f"Listening on http://127.0.0.1:{PORT}"
    assert machine.run(f"stat -c %U /proc/{unit['MainPID']}/task /var/lib/dwell").split() == [
        "dwell", "dwell"]
    assert machine.run("journalctl -q -o cat -t dwell -p warning") == ""
    assert machine.run("journalctl -q -o cat -t dwell -p info..info").startswith("listening on")


def test_its_server_is_that_user_too_with_no_capabilities(machine):
    status = machine.run("cat $(dirname $(grep -lsx dwell-server /proc/[0-9]*/comm))/status")
    assert f"Uid:\t{machine.run('id -u dwell').strip()}\t" in status
    assert re.findall(r"Cap(?:Inh|Prm|Eff|Amb):\t(\w+)", status) == ["0" * 16] * 4


def test_systemd_rates_its_exposure_3_or_better(machine):
    report = machine.run("systemd-analyze security --threshold=30 dwell")
    assert float(re.search(r"exposure level for dwell.service: (\S+)", report)[1]) <= 3.0


def test_joining_its_group_opens_the_profiles_and_no_file(machine):
    ask = f"runuser -u visitor -- curl -s http://127.0.0.1:{PORT}/help"
    machine.run("useradd visitor")
    assert "`sudo usermod -aG dwell visitor`" in machine.run(ask)
    machine.run("usermod -aG dwell visitor")
    assert "Routes:" in machine.run(ask)
    assert machine.run("find /var/lib/dwell /etc/dwell -group dwell -perm /070") == ""
    assert machine.uses_sock_diag()


def test_another_users_service_has_whole_stacks_its_perf_map_and_its_unit(machine):
    machine.write("etc/systemd/system/shop.service", SHOP)
    (machine.root / "home/shop").mkdir(0o700)
    shutil.copy(workload_path("stacks/generator"), machine.root / "home/shop")
    machine.run("chown -R nobody /home/shop; mkfifo -m 666 /run/rounds; systemctl start shop")
    pid = machine.show("shop")["MainPID"]
    machine.write(f"tmp/perf-{pid}.map", "10000000000 8 generated\n")

    def has_whole_and_named_stacks():
        request = Request(PORT, "/profile?seconds=2&unit=shop.service&focus=_callee")
        machine.write("run/rounds", "1\n")
        samples = request.profile().samples
        print({";".join(sample.names) for sample in samples})
        return samples and all(";".join(sample.names).startswith(f"{MAIN};generated;")
                               for sample in samples)

    # An emulated CPU takes seconds to read libc's debug file, which names a frame of MAIN.
    wait_until(has_whole_and_named_stacks, "the service's stacks are whole and named")
    wait_until(lambda: Request(PORT, "/profile?seconds=1&type=offcpu&unit=shop.service").profile()
               .under(*MAIN.split(";")).samples, "so is its wait")
    machine.run("systemctl stop shop")
    assert machine.show()["NRestarts"] == "0"


def test_an_upgrade_restarts_it_and_keeps_the_history_and_the_settings(machine):
    before = Request(PORT, SHOP_PROFILE).profile()
    pid = machine.show()["MainPID"]
    # The next test is then over sooner.
    machine.write("etc/systemd/system/dwell.service.d/impatient.conf",
                  "[Service]\nWatchdogSec=10\nRestartSec=0\n")
    machine.run(f"dpkg-deb --raw-extract {machine.package} /run/next\n"
                "sed -i 's/^Version: .*/&+1/' /run/next/DEBIAN/control\n"
                "dpkg-deb -Znone --build /run/next\n"
                "dpkg --force-depends --install /run/next.deb")

    assert machine.show()["MainPID"] not in (pid, "0")
    assert (machine.root / "etc/dwell/dwell.conf").read_text().endswith("\nfrequency = 9\n")
    after = Request(PORT, SHOP_PROFILE).profile()
    assert after.weight == before.weight and after.under("main", "generated").weight > 0
    assert machine.uses_sock_diag()
    assert "Failed" not in machine.run("journalctl -q -o cat -u dwell")


def test_it_is_restarted_when_frozen(machine):
    pid = machine.show()["MainPID"]
    machine.run(f"kill -STOP {pid}")
    wait_until(lambda: not (machine.root / "proc" / pid).exists(), "systemd has ended it")
    wait_until(is_healthy, "the service is collecting again")

    assert machine.show()["NRestarts"] == "1"
    assert machine.uses_sock_diag()
    assert "Watchdog timeout" in machine.run("journalctl -q -o cat -u dwell")
    assert Request(PORT, SHOP_PROFILE).profile().weight > 0


def test_its_socket_stops_and_starts_with_it(machine):
    assert machine.run("systemctl stop dwell 2>&1") == ""
    wait_until(lambda: machine.show("dwell.socket")["ActiveState"] == "inactive",
               "the socket has stopped")
    machine.run("systemctl start dwell")
    assert machine.uses_sock_diag()


def test_a_mistake_in_the_settings_is_an_error_in_the_journal(machine):
    machine.write("etc/dwell/dwell.conf", "\nfrequency = fast\n")
    machine.run("! systemctl restart dwell")
    assert machine.show()["ActiveState"] == "failed"
    wait_until(lambda: machine.run("journalctl -q -o cat -t dwell -p err")
               .startswith("/etc/dwell/dwell.conf:2: frequency"), "the journal has the error")


def test_a_purge_leaves_neither_settings_nor_history(machine):
    assert "libcurl4" in machine.run("dpkg-query -W -f '${Depends}' dwell")
    machine.run("dpkg --purge dwell")
    assert [path for path in ("usr/bin/dwell", "etc/dwell", "var/lib/dwell")
            if os.path.lexists(machine.root / path)] == []
