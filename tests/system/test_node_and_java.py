"""Node.js and OpenJDK, each in a container of its own, with the documented flags and without."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import DWELL, PATIENCE_S
from harness.apart import AS_NOBODY, Apart
from harness.cgroup import Cgroup
from harness.daemon import Daemon
from harness.pprof import decode
from harness.roots import is_whole
from harness.stacks import run_together, run_until_named
from harness.workload import workload_path

NODE_FLAGS = "--perf-basic-prof --interpreted-frames-native-stack"
# As with the C workloads, the functions are kept from being inlined.
NODE = ("node", "--no-turbo-inlining")
JAVA = (os.environ.get("DWELL_JAVA", "java"), "-XX:CompileCommand=quiet",
        "-XX:CompileCommand=dontinline,shop.Hot::*", "-Xbatch", "-XX:+UseSerialGC")
FRAME_POINTER = "-XX:+PreserveFramePointer"

PROGRAMS = {
    "node": ("hot.js", *NODE, *NODE_FLAGS.split(), "--no-logfile-per-isolate", "--logfile=+"),
    "node_jitdump": ("hot.js", *NODE, "--perf-prof", "--interpreted-frames-native-stack"),
    "node_plain": ("hot.js", *NODE),
    # Only the JVM's counters show a flag from a file.
    "java": ("hot.jar", "sh", "-c", f'echo {FRAME_POINTER} >options && exec "$@"', "sh",
             *AS_NOBODY, *JAVA, "@options", "-jar"),
    # The first compiler leaves the register alone, so a walk goes on and looks whole.
    "java_skipping": ("hot.jar", "env", f"JAVA_TOOL_OPTIONS={FRAME_POINTER}", *JAVA,
                      FRAME_POINTER.replace("+", "-"), "-XX:TieredStopAtLevel=1", "-jar"),
    "java_closed": ("hot.jar", *JAVA, FRAME_POINTER, "-XX:+DisableAttachMechanism", "-jar"),
}


def start(cgroup, name):
    program, *command = PROGRAMS[name]
    return Apart(cgroup, f"runtimes/{program}", (*command, program))


@pytest.fixture(scope="module")
def seen():
    """A workload's truth is its next line of output, so a JVM that prints its threads fails."""
    with Cgroup() as scope:
        workloads = {name: start(scope, name) for name in PROGRAMS}
        libjvm = Path(shutil.which(JAVA[0])).resolve().parents[1] / "lib/server/libjvm.so"
        workloads["impostor"] = Apart(scope, "stacks/generator", ("./generator", libjvm))
        with Daemon("--cgroup", scope.path, "--frequency", 499, "--jvm-attach") as dwell:
            for workload in workloads.values():
                workload.run(0.1)
            named = [workloads["node"], workloads["java"], workloads["java_skipping"]]
            for workload, name in zip(named, ("spin", "shop.Hot.spin", "shop.Hot.spin")):
                run_until_named(dwell, [workload], 0.05, [name])
            profile = run_together(dwell, named, 0.5, "type=wall")
            yield dwell, workloads, profile


def main_thread(profile, workload):
    running = profile.where(pid=workload.pid, state="running")
    [(tid, _)] = running.weight_by(lambda sample: sample.labels["tid"]).most_common(1)
    return running.where(tid=tid)


@pytest.mark.parametrize("name, chain", [
    ("node", ("outer", "middle", "spin")),
    ("java", ("shop.Hot.outer", "shop.Hot.middle", "shop.Hot.spin")),
])
def test_a_hot_loop_has_its_name_and_its_callers(seen, name, chain):
    _, workloads, profile = seen
    running = main_thread(profile, workloads[name])
    print(f"{name}: {running.under(*chain).weight / running.weight:.1%}")

    assert running.under(*chain).keep(is_whole).weight >= 0.9 * running.weight, running


def test_without_frame_pointers_a_java_stack_ends_where_it_would_skip_callers(seen):
    dwell, workloads, profile = seen
    workload = workloads["java_skipping"]
    spinning = main_thread(profile, workload).under("shop.Hot.spin")

    assert spinning.samples
    assert spinning.under("[truncated]", "shop.Hot.spin").weight == spinning.weight, spinning
    assert FRAME_POINTER in dwell.get(
        f"/profile?last=5m&format=text&type=cpu&pid={workload.pid}").text


def test_a_javascript_function_has_its_file_and_line(seen):
    _, workloads, profile = seen
    frames = {frame for sample in profile.where(pid=workloads["node"].pid).samples
              for frame in sample.frames if frame.name == "spin"}

    assert {(frame.file, frame.source, frame.line) for frame in frames} == {
        ("[node]", "/tmp/hot.js", 6)}


def test_a_jitdump_gives_the_lines_inside_functions(seen):
    _, workloads, profile = seen
    # V8 holds the end of its jitdump back, so only the code from before that has names.
    frames = {frame for sample in profile.where(pid=workloads["node_jitdump"].pid).samples
              for frame in sample.frames if frame.source.startswith("node:internal/")}

    assert frames and all(frame.line for frame in frames)


def test_a_wait_has_its_frames(seen):
    _, workloads, profile = seen
    blocked = profile.where(state="blocked")
    node = blocked.where(tid=workloads["node"].pid).under("read")
    pool = blocked.where(pid=workloads["java"].pid, thread="pool-1-thread-1")

    assert node.samples and node.under("awaitRound", "readSync").weight == node.weight
    idle = pool.under("Interpreter", "java.util.concurrent.ThreadPoolExecutor.getTask")
    assert pool.samples and idle.keep(is_whole).where(idle="true").weight == pool.weight


def test_the_comments_give_the_flags_that_are_missing(seen):
    dwell, workloads, profile = seen

    def comments(name, span="last=5m"):
        return dwell.get(f"/profile?{span}&format=text&pid={workloads[name].pid}").text

    assert NODE_FLAGS in comments("node_plain")
    assert "--jvm-attach" in comments("java_closed") and FRAME_POINTER in comments("java_closed")
    assert "without names" not in comments("java", profile.range)


def test_only_a_jvm_that_is_ready_for_it_is_signalled(seen):
    dwell, workloads, _ = seen
    profile = decode(dwell.get("/profile?last=5m").body)

    assert profile.where(pid=workloads["impostor"].pid).under("[anon]").samples
    assert workloads["impostor"].run(0.01) == {"quits": 0}
    assert "seed" in workloads["java_closed"].run(0.01)
    for workload in workloads.values():
        assert not list(workload.tmp.glob(".attach_pid*"))


def test_without_the_flag_a_jvm_is_left_alone(scope, dwell):
    workload = start(scope, "java")

    profile = run_together(dwell, [workload], 0.1)

    assert profile.under("[anon]").samples
    assert "Attach Listener" not in workload.threads().values()


def record(cgroup, directory, *arguments, **variables):
    """Returns the output. What runtimes write to /tmp goes with a file system of their own,
    which is listed in `directory`/left."""
    (directory / "work").mkdir(exist_ok=True)
    inputs = " ".join(str(path) for path in (DWELL, *workload_path("runtimes").glob("hot.j*")))
    script = (f'cp {inputs} .. && mount -t tmpfs none /tmp && cp ../dwell ../hot.j* /tmp && '
              '/tmp/dwell record --frequency 499 "$@" && ls /tmp >../left')
    process = cgroup.start("unshare", "--mount", "sh", "-c", script, "sh", *arguments,
                           cwd=directory / "work", env={**os.environ, **variables},
                           stdout=subprocess.PIPE)
    output = process.communicate(timeout=PATIENCE_S)[0].decode()
    assert process.returncode == 0
    return output


def test_record_sets_the_flags_and_leaves_only_its_profile(outside, tmp_path):
    record(outside, tmp_path, "--", "sh", "-c",
           f'{" ".join(NODE)} /tmp/hot.js 0.3; "$@" -jar /tmp/hot.jar 0.3', "sh", *JAVA)

    [path] = (tmp_path / "work").iterdir()
    profile = decode(path.read_bytes())
    assert profile.under("outer", "middle", "spin").samples, profile
    assert profile.under("shop.Hot.spin").keep(is_whole).samples, profile
    assert ".map" not in (tmp_path / "left").read_text()


def test_record_leaves_a_map_that_the_user_asked_for(outside, tmp_path):
    record(outside, tmp_path, "--", *NODE, "/tmp/hot.js", "0.1", NODE_OPTIONS="--perf-basic-prof")

    assert ".map" in (tmp_path / "left").read_text()


def test_record_does_not_have_node_open_a_log_that_would_go_to_stdout(outside, tmp_path):
    script = 'mount -t tmpfs -o ro none "$0" && cd "$0" && exec "$@"'
    (tmp_path / "work").mkdir()
    process = outside.start("unshare", "--mount", "sh", "-c", script, tmp_path / "work", DWELL,
                            "record", "-o", tmp_path / "profile.folded", "--",
                            "printenv", "NODE_OPTIONS", stdout=subprocess.PIPE)

    assert process.communicate(timeout=PATIENCE_S)[0] == b"--interpreted-frames-native-stack\n"


def test_record_keeps_the_users_own_values(outside, tmp_path):
    own = {"NODE_OPTIONS": "--perf-prof", "JAVA_TOOL_OPTIONS": "-Xmx1g",
           "DOTNET_PerfMapEnabled": "3"}

    node, java, dotnet = record(outside, tmp_path, "--", "printenv", *own, **own).splitlines()
    untouched = record(outside, tmp_path, "--no-runtime-flags", "--", "printenv", *own, **own)

    assert (node, dotnet) == ("--interpreted-frames-native-stack --perf-prof", "3")
    assert java.endswith(f"{FRAME_POINTER} -Xmx1g")
    assert untouched.splitlines() == list(own.values())
