"""The man page and completion say what --help says, and what the parser takes."""

import re
import shlex
import subprocess

import pytest

from harness import CHECKOUT, DWELL
from harness.terminal import run_dwell


@pytest.fixture(scope="module")
def helps():
    overview = run_dwell("--help").stdout.split("Commands:")[1].split("  help ")[0]
    return {name: run_dwell(name, "--help").stdout
            for name in re.findall(r"^  (\w+)", overview, re.MULTILINE)}


def flags_in(text):
    return set(re.findall(r"--[a-z][-a-z0-9]*[a-z](?![-\w])", text))


def complete(line, cwd=None):
    """Splits the line as bash does, and returns what a Tab at its end offers."""
    words = re.split(r" |(=)", line)
    words = [word for word in words[:-1] if word] + ([] if line.endswith("=") else words[-1:])
    script = (f"source <({DWELL} completion); COMP_WORDS=({shlex.join(words)}); "
              f'COMP_CWORD={len(words) - 1}; _dwell; printf "%s\\n" "${{COMPREPLY[@]}}"')
    result = subprocess.run(["bash", "-c", script], capture_output=True, text=True, cwd=cwd)
    assert result.stderr == ""
    return set(result.stdout.splitlines()) - {""}


def test_the_man_page_has_every_command_with_its_flags(helps):
    page = subprocess.run(["groff", "-man", "-ww", "-Tascii", "-P-cbou"], text=True, check=True,
                          input=run_dwell("manual").stdout, capture_output=True)
    assert page.stderr == ""
    sections = re.split(r"^   dwell (\w+)$", page.stdout.split("\nKEYS")[0], flags=re.MULTILINE)
    assert len(helps) >= 8
    assert ({name: flags_in(text) for name, text in zip(sections[1::2], sections[2::2])}
            == {name: flags_in(text) for name, text in helps.items()})


def test_completion_offers_every_command_and_flag(helps):
    assert complete("dwell ") == {*helps, "help", "--help", "--version"}
    for name, text in helps.items():
        offered = {flag for flag in complete(f"dwell {name} --") if not flag.startswith("--base-")}
        listed = flags_in(text.split("Flags:")[1].split("Examples:")[0])
        assert offered <= listed
        assert set(re.findall(r"^  (?:-\w, )?(--(?!base-)[-a-z]+)", text, re.MULTILINE)) <= offered


def test_every_example_parses(helps):
    examples = [example for text in helps.values()
                for example in re.findall(r"^  (?:sudo )?dwell (\w+)([^|\n]*)", text, re.MULTILINE)]
    assert len(examples) >= 12
    for name, arguments in examples:
        assert run_dwell(name, "--help", *arguments.split()).returncode == 0, arguments


def test_the_manual_in_docs_has_every_command(helps):
    page = (CHECKOUT / "docs/cli.md").read_text()
    assert [name for name in helps if f"| `dwell {name}" not in page] == []


@pytest.mark.parametrize("line, offers", [
    ("dwell re", {"record", "report"}),
    ("dwell help st", {"stalls"}),
    ("dwell query --last 5m --report h", {"hotpath"}),
    ("dwell query --format=s", {"svg", "speedscope"}),
    ("dwell top --by=", {"process", "thread", "function"}),
    ("dwell stalls --reason!=l", {"lock"}),
    ("dwell stalls --reason lock --on", {"--ongoing"}),
    ("dwell query --last ", set()),
    ("dwell report --report tree ", {"my run.pb.gz", "folder"}),
    ("dwell record -o m", {"my run.pb.gz"}),
    ("dwell serve --data-dir ", {"folder"}),
    ("dwell record --type wall -- sha256s", {"sha256sum"}),
    ("dwell record cat --type m", {"my run.pb.gz"}),
])
def test_completion_knows_the_values(tmp_path, line, offers):
    (tmp_path / "my run.pb.gz").touch()
    (tmp_path / "folder").mkdir()
    assert complete(line, tmp_path) == offers
