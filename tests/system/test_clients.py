"""dwell query, report, stalls, threads and top, against a daemon with something to show."""

import csv
import http.server
import json
import re
import socket
import subprocess
import threading
import time
from types import SimpleNamespace

import pytest

from harness import CHECKOUT, DWELL, pprof
from harness.cgroup import Cgroup
from harness.daemon import Daemon
from harness.terminal import Terminal, Tmux, run_dwell
from harness.waiting import read_line, wait_until
from harness.workload import Workload

CLERK = "?]0;x???\ufffd"


@pytest.fixture(scope="module")
def office():
    with Cgroup() as scope:
        workload = Workload(scope, "office")
        wait_until(workload.is_asleep, "the workers are parked")
        with Daemon("--cgroup", scope.path, "--frequency", 997) as daemon:
            workload.run(1)
            wait_until(lambda: b"read_ledger" in daemon.get("/stalls?ongoing=false").body,
                       "the stall is in the history")
            yield SimpleNamespace(pid=workload.pid, url=f"http://127.0.0.1:{daemon.port}")


def ask(office, command, *arguments, **options):
    result = run_dwell(command, "--url", office.url, *arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def line_of(text):
    source = (CHECKOUT / "tests/workloads/office.c").read_text()
    return source[:source.index(text)].count("\n") + 1


def test_query_takes_parameters_as_flags(office):
    recent = "--last", "10m", "--type", "wall"
    proxied = {"http_proxy": "unknown-scheme://proxy"}
    hot_path = ask(office, "query", "--last", "10m", "--report", "hotpath", env=proxied)
    assert "audit_ledger" in hot_path
    workers = ask(office, "query", *recent, "--format", "folded", "--thread", "worker")
    others = ask(office, "query", *recent, "--format", "folded", "--thread!=worker")
    assert "await_work" in workers and "audit_ledger" not in workers
    assert "await_work" not in others and "audit_ledger" in others


def test_report_merges_filters_and_subtracts_what_query_saved(office, tmp_path):
    path = tmp_path / "a.pb.gz"
    ask(office, "query", "--last", "10m", "--type", "wall", "-o", path)
    profile = pprof.decode(path.read_bytes())

    def weights(*arguments, **options):
        result = run_dwell("report", "--format", "folded", *arguments, **options)
        rows = [re.search(r"( \d+)+$", line)[0].split() for line in result.stdout.splitlines()]
        return [sum(map(int, column)) for column in zip(*rows)]

    with open(path) as piped:
        assert weights(path, "-", stdin=piped) == [2 * profile.weight]
    assert weights(path, "--type", "cpu") == [profile.where(state="running").weight]
    assert weights(path, "--focus", "^read_ledger$") == [profile.under("read_ledger").weight]
    assert weights("--base", path, path, path, "--unscaled") == [profile.weight, 2 * profile.weight]
    run_dwell("report", path, "--report", "threads", "-o", tmp_path / "t.csv", check=True)
    assert any("worker" in row for row in csv.reader((tmp_path / "t.csv").open()))


def test_report_reads_another_profilers_file(tmp_path):
    (tmp_path / "heap.go").write_text(
        'package main\nimport ("os"; "runtime"; "runtime/pprof")\nvar kept []byte\n'
        "func hoard() { kept = make([]byte, 64<<20) }\n"
        "func main() { hoard(); runtime.GC(); pprof.WriteHeapProfile(os.Stdout) }\n")
    with open(tmp_path / "heap.pb.gz", "w") as file:
        subprocess.run(["go", "run", tmp_path / "heap.go"], stdout=file, check=True)
    report = run_dwell("report", tmp_path / "heap.pb.gz", "--sample-type", "inuse_space").stdout
    assert re.search(r"64\.0 MiB .* main\.hoard", report)


@pytest.mark.parametrize("name, status, words", [
    ("absent", 1, "absent: No such file"), ("notes", 1, "notes: "), ("", 2, "pprof files")])
def test_report_names_a_bad_file_and_keeps_its_output(tmp_path, name, status, words):
    for kept in "notes", "out":
        (tmp_path / kept).write_text("not a profile\n")
    result = run_dwell("report", "-o", "out", *name.split(), cwd=tmp_path)
    assert result.returncode == status and words in result.stderr
    assert (tmp_path / "out").read_text() == "not a profile\n"


def test_stalls_shows_the_victim_beside_the_holder_and_hides_idle_waits(office):
    text = ask(office, "stalls", "--last", "10m")
    entry, = (part for part in text.split("\n\n") if "(lock)" in part and "read_ledger" in part)
    assert re.match(rf"[\d.]+ m?s  blocked \(lock\).* at [-\d :.]+  office\[{office.pid}\], "
                    rf"thread {re.escape(CLERK)}\[\d+\]\n  waiting in +woken by office", entry)
    locking = line_of("pthread_mutex_lock(&ledger)")
    unlocking = line_of("pthread_mutex_unlock(&ledger);\n\tpthread_join")
    assert f"\n    read_ledger  office.c:{locking}" in entry
    assert re.search(rf"^.{{20,}} audit_ledger  office.c:{unlocking}$", entry, re.MULTILINE)
    assert "await_work" not in text and "Idle waits are hidden" in text

    text = ask(office, "stalls", "--last", "10m", "--all", "--ongoing", "true")
    assert "499 more like it" in text and "await_work" in text and "hidden" not in text
    assert len(json.loads(ask(office, "stalls", "--json", "--all", "--limit", 7))["stalls"]) == 7


def test_threads_gives_500_workers_one_entry(office):
    text = ask(office, "threads")
    assert f"500 threads of office[{office.pid}]  idle (lock) for " in text
    assert text.count("await_work  office.c:") == 1 and "\n501 threads at " in text


def test_top_prints_one_table_into_a_pipe(office):
    table = ask(office, "top", "--by", "thread", "--last", "10m").splitlines()
    assert table[1].split() == "RUNNING*RUNNABLE BLOCKED IDLE REASON TID THREAD PROCESS".split()
    assert table[3].split()[-3:] == [str(office.pid), "office", "office"]

    later = "--by", "thread", "--thread", "worker", "--from", int(time.time()) + 1
    wait_until(lambda: "(all 500)" in run_dwell("top", "--url", office.url, *later).stdout,
               "there is a window after the daemon's first")
    workers = ask(office, "top", *later).splitlines()[3:]
    assert [float(row.split()[3][:-1]) for row in workers] == [pytest.approx(100, abs=1)] * 500


@pytest.mark.parametrize("arguments", [
    "stalls", "top --by thread", "query --type wall --report threads",
    "query --type wall --report threads --format csv", "stalls --json"])
def test_no_name_sends_an_escape_to_a_terminal(office, outside, arguments):
    terminal = Terminal(outside, DWELL, *arguments.split(), "--url", office.url, "--last", "10m",
                        "--thread!=worker", env={"TERM": "dumb"})
    assert terminal.finish() == 0
    shown = terminal.output.decode().replace("\r\n", "\n")
    assert "]0;x" in shown and not re.search(r"[\0-\x09\x0b-\x1f\x7f-\x9f]", shown)


def test_binary_output_is_kept_from_a_terminal(office, outside):
    terminal = Terminal(outside, DWELL, "query", "--url", office.url, "--format", "pprof")
    assert terminal.finish() == 1
    assert terminal.output.startswith(b"dwell: this format is binary")


def test_top_follows_its_keys_and_the_size_of_the_window(office, outside, tmp_path):
    top = Tmux(outside, tmp_path, DWELL, "top", "--url", office.url, "--last", "10m")
    top.press(until=f"{office.pid} office")
    title = top.call("display-message", "-p", "#{pane_title}")
    assert CLERK in top.press("t", "s", "s", until="BLOCKED*")
    assert top.call("display-message", "-p", "#{pane_title}") == title
    top.press("/", "0", "\\;", "x", "Enter", until="(all 1)")
    top.press("Enter", until="read_ledger  office.c:")
    top.press("Escape", until="Enter stacks")
    top.press("?", until="Pause or resume")
    top.press("?", "Escape", until=" worker ")
    top.press("f", "<", "<", until="RUNNING*")
    top.press("Space", until="PAUSED")
    top.call("resize-window", "-x", 60, "-y", 8)
    wait_until(lambda: top.screen().startswith("dwell top")
               and top.screen().splitlines()[-1].startswith("p/t/f"), "it fits the window")
    top.press("q", until="status=0 icanon")


def test_top_outlasts_a_daemon_on_a_unix_socket(scope, outside, tmp_path):
    url = f"unix:{tmp_path}/socket"

    def serve():
        daemon = outside.start(DWELL, "serve", "--cgroup", scope.path, "--listen", url,
                               "--data-dir", tmp_path / "data", stderr=subprocess.PIPE)
        wait_until(lambda: "listening" in read_line(daemon.stderr), "it listens")
        return daemon

    daemon = serve()
    top = Tmux(outside, tmp_path, DWELL, "top", "--url", url, "--interval", 1, "--sort", "blocked")
    top.press(until="dwell top")
    scope.start("sleep", 100)
    top.press(until=" sleep\n")
    daemon.terminate()
    assert " sleep\n" in top.press(until="cannot connect")
    daemon.wait()
    serve()
    wait_until(lambda: "Not up to date" not in top.screen(), "it is up to date again")
    top.press("C-c", until=" icanon")


@pytest.mark.parametrize("command", ["query", "stalls", "threads", "top"])
def test_a_daemon_that_is_not_there_is_named(command):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        result = run_dwell(command, "--url", f"http://me:secret@{address}")
    assert result.returncode == 1 and result.stdout == "" and "secret" not in result.stderr
    assert f"cannot connect to http://{address}: Connection refused" in result.stderr


@pytest.mark.parametrize("command, code, status, words", [
    ("query", 400, 2, "dwell: <p>?[2J\n"), ("query", 503, 1, "answered 503: <p>?[2J\n"),
    ("stalls", 200, 1, "check --url"), ("top", 200, 1, "check --url")])
def test_a_refusal_or_a_strangers_reply_is_one_line(command, code, status, words):
    class Stranger(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(code if self.path.startswith("/behind/a/proxy/") else 404)
            self.end_headers()
            self.wfile.write(b"<p>\033[2J\nmore")

    with http.server.HTTPServer(("127.0.0.1", 0), Stranger) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        result = run_dwell(command, "--url", f"127.0.0.1:{server.server_port}/behind/a/proxy/")
    assert (result.returncode, result.stdout) == (status, "")
    assert words in result.stderr and result.stderr.count("\n") == 1


def test_the_daemon_does_not_load_libcurl():
    assert "libcurl" not in subprocess.check_output(["ldd", DWELL], text=True)
