"""Compilers as loads: many short-lived processes, and one that is linked to libLLVM."""

import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from harness import CHECKOUT
from harness.programs import Program
from harness.stacks import run

FUNCTION = """
define i64 @f{0}(i64 %a, i64 %b) {{
  br label %loop
loop:
  %i = phi i64 [0, %0], [%next, %loop]
  %sum = phi i64 [%a, %0], [%mixed, %loop]
  %scaled = mul i64 %sum, {0}
  %mixed = xor i64 %scaled, %i
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %b
  br i1 %more, label %loop, label %end
end:
  ret i64 %mixed
}}"""


class Gcc(Program):
    """Its time goes to cc1."""

    executable = Path("cc1")

    def build(self, seconds: int, wrapper: Sequence[object] = ()) -> None:
        script = (f"while [ $SECONDS -lt {seconds} ]; do for source; do "
                  '/usr/bin/gcc -D_GNU_SOURCE -O2 -g -c -o "$0" "$source" || exit; done; done')
        run(self.cgroup, *wrapper, "bash", "-c", script, self.directory / "scratch.o",
            *(CHECKOUT / "tests" / "workloads").glob("*.c"))

    def run(self, seconds: int) -> None:
        self.build(seconds)


class Llc(Program):
    executable = Path("/usr/bin/llc")

    def prepare(self) -> None:
        self._input = self.directory / "functions.ll"
        self._input.write_text("".join(map(FUNCTION.format, range(2000))))

    def start(self) -> subprocess.Popen[bytes]:
        """It compiles until it is killed."""
        return self.cgroup.start(self.executable, "-O2", "--time-compilations=1000000", "-o",
                                 "/dev/null", self._input)

    def run(self, seconds: int) -> None:
        with self.start() as llc:
            time.sleep(seconds)
            llc.kill()
