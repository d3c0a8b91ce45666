"""make install, and what plain make does about missing packages."""

import os
import shutil
import subprocess

from harness import BUILD, CHECKOUT, DWELL


def make(*arguments):
    # --old-file keeps it from rebuilding the program under the other tests.
    subprocess.run(["make", "-s", "-C", CHECKOUT, f"BUILD={BUILD}", f"--old-file={DWELL}",
                    *arguments], env={"PATH": os.defpath}, check=True)


def files_under(directory):
    return {str(path.relative_to(directory)) for path in directory.rglob("*") if path.is_file()}


def test_install_fills_destdir_and_uninstall_empties_it(tmp_path):
    make("install", f"DESTDIR={tmp_path}", "PREFIX=/usr")
    assert files_under(tmp_path) == {"usr/bin/dwell", "usr/lib/systemd/system/dwell.service",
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


def test_systemd_accepts_the_installed_unit(tmp_path):
    make("install", f"PREFIX={tmp_path}")
    unit = tmp_path / "lib/systemd/system/dwell.service"
    result = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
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
