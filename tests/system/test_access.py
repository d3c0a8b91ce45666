"""The token, TLS and Unix sockets, with the programs that people use."""

import base64
import contextlib
import grp
import http.client
import json
import os
import re
import socket
import ssl
import subprocess
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import DWELL, PATIENCE_S, pprof
from harness.apart import AS_NOBODY, Apart
from harness.browser import Browser
from harness.cgroup import Cgroup
from harness.daemon import Daemon, Reply
from harness.terminal import run_dwell
from harness.waiting import read_line, wait_until
from harness.workload import Workload

TOKEN = "c2VjcmV0-of-this-test"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


def make_certificate(directory, name):
    cert, key = directory / f"{name}.pem", directory / f"{name}.key"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:P-256", "-noenc", "-subj", "/CN=dwell", "-addext",
                    "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key],
                   check=True, capture_output=True)
    return cert, key


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """A daemon with a token and TLS from its configuration file, and a program that has run."""
    directory = tmp_path_factory.mktemp("guarded")
    cert, key = make_certificate(directory, "own")
    (directory / "token").touch(0o600)
    (directory / "token").write_text(f"{TOKEN}\r\n")
    (directory / "dwell.conf").write_text(
        "token-file = token\ntls-cert = own.pem\ntls-key = own.key\nfrequency = 499\n")
    context = ssl.create_default_context(cafile=cert)

    with Cgroup() as scope, Daemon("--cgroup", scope.path,
                                   "--config", directory / "dwell.conf") as dwell:
        def get(target, headers=BEARER, method="GET"):
            with contextlib.closing(http.client.HTTPSConnection(
                    "127.0.0.1", dwell.port, timeout=PATIENCE_S, context=context)) as connection:
                connection.request(method, target, headers=headers)
                response = connection.getresponse()
                return Reply(response.status, response.headers, response.read())

        Workload(scope, "three_paths").run(0.2)
        wait_until(lambda: "heavy_path" in get("/profile?last=5m&format=folded").text,
                   "the program is in the history")
        yield SimpleNamespace(dwell=dwell, get=get, scope=scope, directory=directory, cert=cert,
                              key=key, context=context, address=f"127.0.0.1:{dwell.port}")


def list_routes(guarded):
    """/help prints the table of routes."""
    routes = re.findall(r"^  (/\S*)", guarded.get("/help").text, re.MULTILINE)
    assert {"/", "/profile", "/metrics", "/healthz", "/api/v1/source"} < set(routes)
    return routes


def test_no_route_but_healthz_answers_without_the_token(guarded):
    wrong = {}, {"Authorization": f"Bearer {TOKEN[:-1]}"}, {"Authorization": "Basic Og=="}
    basic = {"Authorization": "Basic " + base64.b64encode(f"me:{TOKEN}".encode()).decode()}
    refusals = set()
    for path in {*list_routes(guarded), "/nothing", "/healthz/../metrics"} - {"/healthz"}:
        for method, headers in ("HEAD", {}), ("POST", {}), *(("GET", each) for each in wrong):
            reply = guarded.get(path, headers, method)
            assert reply.status == 401, (method, path)
            assert reply.headers["WWW-Authenticate"].startswith("Basic ")
            refusals.add(reply.text)
        for headers in BEARER, basic:
            assert guarded.get(f"{path}?unknown=1", headers).status in (400, 404), path

    assert len(refusals) == 3, "beside HEAD's empty one, a sentence for no token and a wrong one"
    assert guarded.get("/healthz", {}).text == "ok\n"
    assert not re.search(r"^dwell_http_denied_total 0$", guarded.get("/metrics").text, re.M)


@pytest.mark.unsanitized
def test_the_token_is_in_no_helpers_memory(guarded):
    def holds(pid, text):
        with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
            ranges = re.findall(r"^(\w+)-(\w+) rw-p", Path(f"/proc/{pid}/maps").read_text(), re.M)
            return any(text.encode() in os.pread(memory.fileno(), int(end, 16) - int(start, 16),
                                                 int(start, 16)) for start, end in ranges)

    spawner = guarded.dwell.cgroup.only_child_of(guarded.dwell.pid)
    key_line = guarded.key.read_text().splitlines()[1]
    assert holds(guarded.dwell.pid, key_line)
    assert not holds(spawner, key_line) and not holds(spawner, TOKEN)


def test_no_reply_holds_an_address_of_the_kernel_or_a_process(guarded):
    generator = Apart(guarded.scope, "stacks/generator", ("./generator",))
    Workload(guarded.scope, "deadlock")
    generator.run(0.05)
    generator.perf_map.write_text("10000000000 8 generated\n")

    def has_all_kinds():
        generator.run(0.05)
        profile = pprof.decode(guarded.get("/profile?last=5m&type=wall").body)
        return profile.under("generated").samples and profile.under("do_futex").samples and profile

    wait_until(has_all_kinds, "there are generated, native and kernel frames")
    # Offsets in files are far below where the kernel, programs and generated code are mapped.
    assert max(frame.address for sample in has_all_kinds().samples
               for frame in sample.frames) < 1 << 32

    mapped = [range(int(start, 16), int(end, 16)) for pid in guarded.scope.pids() for start, end
              in re.findall(r"^(\w+)-(\w+)", Path(f"/proc/{pid}/maps").read_text(), re.M)]
    mapped.append(range(0xffff800000000000, 1 << 64))
    past = "last=5m&type=wall"
    targets = [f"/profile?{past}&format={name}" for name in
               ("folded", "svg", "text", "dot", "speedscope", "csv&report=lines",
                "csv&report=modules")]
    targets += [f"/api/v1/profile?{past}", "/stalls?min=1ms", "/threads", "/metrics"]
    for target in targets:
        reply = guarded.get(target)
        assert reply.status == 200, reply.text
        text = (reply.headers.as_bytes() + reply.body).decode("latin-1")
        numbers = {int(word, 16) for word in re.findall(r"(?:0x|\b)([0-9a-f]{11,16})\b", text)}
        numbers |= set(map(int, re.findall(r"\b\d{13,20}\b", text)))
        assert [hex(each) for each in numbers if any(each in area for area in mapped)] == [], target


def test_go_tool_pprof_fetches_with_a_password_and_a_ca(guarded, tmp_path):
    def fetch(credentials):
        return subprocess.run(["/usr/bin/go", "tool", "pprof", "-top",
                               f"https://{credentials}{guarded.address}/profile?last=5m"],
                              env={"HOME": tmp_path, "SSL_CERT_FILE": guarded.cert},
                              capture_output=True, text=True)

    assert "heavy_path" in fetch(f"me:{TOKEN}@").stdout
    assert "needs dwell's token" in fetch("").stderr


@pytest.mark.parametrize("command", ["query --last 5m", "top", "stalls", "threads"])
def test_the_clients_take_a_token_and_a_ca_and_name_the_one_that_they_lack(guarded, command):
    start = *command.split(), "--url", f"https://{guarded.address}"
    token, ca = ("--token-file", guarded.directory / "token"), ("--tls-ca", guarded.cert)
    result = run_dwell(*start, *token, *ca)
    assert result.returncode == 0 and result.stdout, result.stderr
    for given, lacking in (token, ca), (ca, token):
        result = run_dwell(*start, *given)
        assert result.returncode == 1 and lacking[0] in result.stderr and TOKEN not in result.stderr


def test_a_client_that_asks_a_tls_port_in_plain_http_is_told_so(guarded):
    result = run_dwell("threads", "--url", guarded.address)
    assert result.returncode == 1 and "--url with https://" in result.stderr, result.stderr


def test_500_slow_or_idle_clients_stop_neither_a_request_nor_a_window(guarded):
    with contextlib.ExitStack() as clients:
        for index in range(500):
            client = socket.create_connection(("127.0.0.1", guarded.dwell.port))
            if index % 5 == 0:
                client = guarded.context.wrap_socket(client, server_hostname="127.0.0.1")
                client.send(b"GET /profile HTTP/1.1\r\nHost: 127.")
            elif index % 5 == 1:
                client.send(b"\x16\x03\x01\x02\x00\x01")  # the start of a handshake
            clients.enter_context(client)
        Workload(guarded.scope, "one_wait")
        assert "one_wait;" in guarded.get("/profile?seconds=1&type=wall&format=folded").text
        count = re.search(r"^dwell_http_connections (\d+)", guarded.get("/metrics").text, re.M)
        assert int(count[1]) > 500


def test_a_refusal_for_a_long_url_comes_through_tls(guarded):
    reply = guarded.get("/profile?" + "a&" * 200)
    assert reply.status == 414 and "128 parameters" in reply.text


def test_check_names_the_file_that_is_wrong(guarded, tmp_path):
    _, other_key = make_certificate(tmp_path, "other")
    (tmp_path / "rules").write_text("idle a\nlazy b\n")
    (tmp_path / "conf").write_text("\nfrequenzy = 9\n")
    start = "check", "--config", guarded.directory / "dwell.conf"
    assert re.search(r"^ok +access +https:.* with a token$", run_dwell(*start).stdout, re.M)
    for flag, path, words in [("--tls-key", other_key, " is not that of the first certificate"),
                              ("--tls-key", guarded.cert, " holds no key"),
                              ("--tls-cert", guarded.key, " holds no certificate"),
                              ("--token-file", tmp_path / "none", ": No such file"),
                              ("--idle-rules", tmp_path / "rules", ":2: "),
                              ("--config", tmp_path / "conf", ":2: the key"),
                              ("--config", tmp_path / "none", ": No such file")]:
        result = run_dwell(*start, flag, path)
        assert result.returncode == 1
        assert re.search(f"^invalid .*{path}{words}", result.stdout, re.M), result.stdout


@pytest.mark.parametrize("settings, line", [
    ("otlp-auth-file = own.key", "invalid +push .*own.key must hold a token"),
    ("otlp-tenant-file = none", "invalid +push .*none: No such file"),
    ("otlp-ca-file = own.key", "invalid +push .*own.key holds no certificate"),
    ("otlp-ca-file = own.pem\notlp-auth-file = token", "ok +push +https://127.0.0.1:1$"),
    ("cgroup = /none.slice", "invalid +scope .*/none.slice is not a cgroup"),
    ("pid = 1", "ok +scope ")])
def test_check_finds_what_would_stop_the_service_at_its_restart(guarded, settings, line):
    path = guarded.directory / "other.conf"
    path.write_text(f"otlp-url = https://127.0.0.1:1\n{settings}\n")
    result = run_dwell("check", "--config", path)
    assert re.search(f"^{line}", result.stdout, re.M), result.stdout
    assert result.returncode == line.startswith("invalid")


@pytest.mark.parametrize("flags, is_open", [
    ((), False), (("--socket-mode", "666"), True), (("--socket-group", "nogroup"), True),
    (("--socket-group", grp.getgrgid(1).gr_name), False)])
def test_a_sockets_mode_and_group_decide_who_connects(scope, outside, public_path, flags, is_open):
    public_path.chmod(0o755)
    daemon = outside.start(DWELL, "serve", "--config", os.devnull, "--cgroup", scope.path,
                           "--data-dir", public_path / "data",
                           "--listen", f"unix:{public_path}/socket", *flags, stderr=subprocess.PIPE)
    assert "listening on unix:" in read_line(daemon.stderr)
    curl = ["curl", "-sf", "--unix-socket", f"{public_path}/socket", "http://dwell/metrics"]
    assert subprocess.run(curl, capture_output=True).returncode == 0
    result = subprocess.run([*map(str, AS_NOBODY), *curl], capture_output=True)
    assert (result.returncode == 0) == is_open


@pytest.fixture(scope="module")
def browser():
    with Browser() as browser:
        browser.driver.execute_cdp_cmd("Security.setIgnoreCertificateErrors", {"ignore": True})
        yield browser


def test_the_page_works_with_the_token_as_its_password(guarded, browser):
    browser.open(f"https://me:{TOKEN}@{guarded.address}/")
    browser.click("#tabs a", "Functions")
    assert "heavy_path" in browser.text("#view")


def test_another_site_can_link_to_the_page_and_do_nothing_else(dwell, browser, tmp_path):
    url = f"http://127.0.0.1:{dwell.port}"
    (tmp_path / "index.html").write_text(
        f'<img src="{url}/metrics"><iframe src="{url}/"></iframe><a href="{url}/">dwell</a>')
    with ThreadingHTTPServer(("127.0.0.1", 0), lambda *arguments: SimpleHTTPRequestHandler(
            *arguments, directory=tmp_path)) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        browser.driver.get(f"http://localhost:{site.server_port}/")
        site.shutdown()
    assert dwell.metrics()["dwell_http_denied_total"] == 2
    browser.click("a")
    assert browser.driver.current_url.startswith(url) and "Flame graph" in browser.text("body")
    assert dwell.metrics()["dwell_http_denied_total"] == 2


def test_a_reverse_proxy_works_once_its_name_is_allowed(scope, serve):
    dwell = serve("--cgroup", scope.path, "--allow-host", "proxy.example")

    def get(host):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", dwell.port)) as connection:
            connection.request("GET", "/threads", headers={"Host": host,
                                                           "Origin": f"https://{host}"})
            return connection.getresponse().read().decode()

    assert json.loads(get("proxy.example"))["threads"] == []
    assert "--allow-host" in get("other.example")
