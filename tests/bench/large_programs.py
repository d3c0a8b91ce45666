"""Programs with much code, as loads. Each is as Debian ships it."""

import subprocess
import time
from pathlib import Path

from harness import CHECKOUT
from harness.programs import AS_NOBODY, Program, output_within, run_for
from harness.stacks import run
from harness.waiting import wait_until

SAMPLES = CHECKOUT / "tests" / "unit" / "samples"

PAGE = """<!doctype html><canvas width="400" height="300"></canvas><table></table><script>
const pen = document.querySelector("canvas").getContext("2d");
function redraw(time) {
  const rows = Array.from({length: 200}, (_, i) => `<tr><td>${i}<td>${Math.sin(time + i)}`);
  document.querySelector("table").innerHTML = rows.join("");
  for (let i = 0; i < 50; i++) {
    pen.fillStyle = `hsl(${time + 7 * i} 80% 50% / 30%)`;
    pen.beginPath();
    pen.arc((time * i) % 400, 6 * i, 40, 0, 7);
    pen.fill();
  }
  requestAnimationFrame(redraw);
}
requestAnimationFrame(redraw);
</script>"""

NODE_LOAD = """
const {createHash} = require("crypto"), {gzipSync} = require("zlib");
for (;;) {
  const text = JSON.stringify(Array.from({length: 5000}, (_, i) => ({id: i, name: "n" + i})));
  JSON.parse(text).sort((a, b) => a.name.localeCompare(b.name));
  createHash("sha256").update(gzipSync(text.replace(/1+/g, "x"))).digest();
}"""

NUMPY_LOAD = """
import numpy
random = numpy.random.default_rng(1)
while True:
    square = random.normal(size=(200, 200))
    numpy.linalg.solve(square @ square.T, numpy.sort(numpy.exp(square), axis=0))
    numpy.fft.rfft2(square).std()
"""


class Chromium(Program):
    executable = Path("/usr/bin/chromium")

    def run(self, seconds: int) -> None:
        page = self.directory / "page.html"
        page.write_text(PAGE)
        browser = self.cgroup.start(
            self.executable, "--headless", "--no-sandbox", "--disable-gpu", "--disable-quic",
            "--no-first-run", "--disable-background-networking", "--disable-component-update",
            "--disable-sync", f"--user-data-dir={self.directory / 'chromium'}",
            "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-port=0", page.as_uri(),
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        time.sleep(seconds)
        browser.terminate()
        browser.wait()


class Node(Program):
    executable = Path("/usr/bin/node")

    def run(self, seconds: int) -> None:
        run_for(self.cgroup, seconds, self.executable, "-e", NODE_LOAD)


class Numpy(Program):
    executable = Path("/usr/bin/python3")

    def run(self, seconds: int) -> None:
        run_for(self.cgroup, seconds, self.executable, "-c", NUMPY_LOAD)


class Compiler(Program):
    """Each compilation is a new process."""

    arguments: tuple[object, ...]

    def run(self, seconds: int) -> None:
        output = self.directory / f"{self.executable.name}.o"
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            run(self.cgroup, self.executable, *self.arguments, "-o", output)


class Clang(Compiler):
    executable = Path("/usr/bin/clang++")
    arguments = "-O2", "-g", "-c", SAMPLES / "shapes.cpp"


class Rustc(Compiler):
    executable = Path("/usr/bin/rustc")
    arguments = "-O", "-g", "--emit=obj", SAMPLES / "words.rs"


class MariaDb(Program):
    executable = Path("/usr/sbin/mariadbd")

    def prepare(self) -> None:
        home = self.make_home("mariadb")
        self._socket = home / "socket"
        flags = "--no-defaults", f"--datadir={home}"
        output_within(self.clients, *AS_NOBODY, "mariadb-install-db", *flags)
        self.cgroup.start(*AS_NOBODY, self.executable, *flags, f"--socket={self._socket}",
                          "--skip-networking", "--skip-grant-tables",
                          "--innodb-flush-log-at-trx-commit=0", stderr=subprocess.DEVNULL, cwd="/")
        wait_until(self._socket.exists, "MariaDB listens")

    def run(self, seconds: int) -> None:
        run_for(self.clients, seconds, "mariadb-slap", "--no-defaults", f"--socket={self._socket}",
                "--auto-generate-sql", "--auto-generate-sql-add-autoincrement", "--concurrency=4",
                "--number-of-queries=2000", "--iterations=100000")
