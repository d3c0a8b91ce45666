"""make install, and what plain make does about missing packages."""

import os
import re
import shutil
import subprocess

from harness import BUILD, CHECKOUT, DWELL
from harness.terminal import run_dwell


def make(*arguments):
    # --old-file keeps it from rebuilding the program under the other tests.
    subprocess.run(["make", "-s", "-C", CHECKOUT, f"BUILD={BUILD}", f"--old-file={DWELL}",
                    *arguments], env={"PATH": os.defpath}, check=True)


def files_under(directory):
    return {str(path.relative_to(directory)) for path in directory.rglob("*") if path.is_file()}


def test_install_fills_destdir_and_uninstall_empties_it(tmp_path):
    make("install", f"DESTDIR={tmp_path}", "PREFIX=/usr")
    assert files_under(tmp_path) == {"usr/bin/dwell", "usr/lib/systemd/system/dwell.service",
                                     "usr/lib/systemd/system/dwell.socket",
                                     "usr/lib/sysusers.d/dwell.conf", "etc/dwell/dwell.conf",
                                     "usr/share/doc/dwell/examples/dwell.conf",
                                     "usr/share/doc/dwell/examples/jvm-attach.conf",
                                     "usr/share/man/man1/dwell.1",
                                     "usr/share/bash-completion/completions/dwell"}
    for command, path in ("manual", "man/man1/dwell.1"), ("completion", "bash-completion/*/dwell"):
        installed, = (tmp_path / "usr/share").glob(path)
        assert installed.read_bytes() == subprocess.check_output([DWELL, command])
    subprocess.run([tmp_path / "usr/bin/dwell", "--version"], check=True)
    unit = (tmp_path / "usr/lib/systemd/system/dwell.service").read_text()
    assert "\nExecStart=/usr/bin/dwell serve\n" in unit

    make("uninstall", f"DESTDIR={tmp_path}", "PREFIX=/usr")
    assert files_under(tmp_path) == set()


def test_changed_settings_outlive_both_and_another_prefix_has_none(tmp_path):
    make("install", f"DESTDIR={tmp_path}", "PREFIX=/opt")
    assert not (tmp_path / "etc").exists()
    make("install", f"DESTDIR={tmp_path}")
    (tmp_path / "etc/dwell/dwell.conf").write_text("frequency = 19\n")
    make("install", f"DESTDIR={tmp_path}")
    make("uninstall", f"DESTDIR={tmp_path}")
    assert (tmp_path / "etc/dwell/dwell.conf").read_text() == "frequency = 19\n"


def test_the_example_settings_have_every_flag_and_its_default():
    example = (CHECKOUT / "deploy/dwell.conf").read_text()
    pairs = re.findall(r"^#([-a-z]+) = (.*)", example, re.MULTILINE)
    flags = " ".join(run_dwell("serve", "--help").stdout.split("Examples:")[0].split(" " * 6))
    entries = dict(re.findall(r"^  --([-a-z]+)(.*?)(?=^  -)", flags, re.MULTILINE | re.DOTALL))
    assert {key for key, _ in pairs} == set(entries) - {"config"}
    defaults = {(key, match[1]) for key, entry in entries.items()
                if (match := re.search(r"\(default\s+(\d\S*)\)", entry))}
    assert len(defaults) >= 5 and defaults <= set(pairs)
    assert "invalid" not in run_dwell("check", "--config", CHECKOUT / "deploy/dwell.conf").stdout


def test_the_program_does_not_depend_on_where_the_checkout_lies():
    assert bytes(CHECKOUT) not in DWELL.read_bytes()


def test_systemd_accepts_the_installed_unit(tmp_path):
    make("install", f"PREFIX={tmp_path}")
    unit = tmp_path / "lib/systemd/system/dwell.service"
    result = subprocess.run(["systemd-analyze", "verify", "--man=no", unit],
                            capture_output=True, text=True)
    assert result.returncode == 0 and "dwell" not in result.stderr, result.stderr


def test_plain_make_names_a_missing_package_and_builds_nothing(tmp_path):
    shutil.copy(CHECKOUT / "Makefile", tmp_path)
    for directory in "mk", "daemon":
        shutil.copytree(CHECKOUT / directory, tmp_path / directory)
    with open(tmp_path / "mk" / "packages.txt", "a") as packages:
        packages.write("build  dwell-absent-dev\ntest  dwell-only-for-tests\n")

    result = subprocess.run(["make"], cwd=tmp_path, env={"PATH": os.defpath}, capture_output=True,
                            text=True)
    assert result.returncode != 0
    assert "apt-get install --no-install-recommends dwell-absent-dev\n" in result.stderr
    assert not (tmp_path / "build").exists()
