"""Processes that see other files and other PIDs than dwell does, and the labels of their owners."""

import contextlib
import json
import os
import subprocess
import time

import pytest

from harness.cgroup import Cgroup
from harness.daemon import Daemon
from harness.stacks import (MAIN, Template, assert_stack, build_id_of, run, run_together,
                            run_until_named)
from harness.watching import watch
from harness.workload import Workload

UNSHARE = ("unshare", "--mount", "--pid", "--fork")
# Each script is given a directory with image/app/server, and a path that holds another program on
# the host. It runs the server with the remaining arguments.
ENTER = 'mount --rbind /usr usr && pivot_root . old && exec /app/server "$@"'
KINDS = {
    "chroot": 'exec chroot image /app/server "$@"',
    "pivot_root": f"mount --bind image image && cd image && {ENTER}",
    "tmpfs": f"mount -t tmpfs none root && cp -a image/. root && cd root && {ENTER}",
    "overlay": "mount -t tmpfs none top && mkdir top/upper top/work && mount -t overlay none "
               f"-o lowerdir=image,upperdir=top/upper,workdir=top/work root && cd root && {ENTER}",
    "bind": 'mount --bind image/app/server "$0" && exec "$0" "$@"',
}


class Container:
    def __init__(self, directory, kind, function):
        image = directory / function / "image"
        template = Template("marked-static" if kind == "chroot" else "marked")
        self.build_id = build_id_of(template.write(image / "app" / "server", function))
        for name in "usr", "old", "../root", "../top":
            (image / name).mkdir()
        for name in "lib", "lib64":
            (image / name).symlink_to(f"usr/{name}")
        decoy = directory / "server"
        if not decoy.exists():
            template.write(decoy, "on_the_host")
        self.function = function
        self.exe = str(decoy) if kind == "bind" else "/app/server"
        self.command = ("env", "-C", image.parent, *UNSHARE, "sh", "-c", KINDS[kind], decoy)

    def start(self, cgroup):
        # The script takes no program, so the one that Workload adds is dropped.
        return Workload(cgroup, "burst", wrapper=(*self.command[:-2], f"shift; {self.command[-2]}",
                                                  self.command[-1]))

    def check(self, profile, share):
        own = profile.where(build_id=self.build_id)
        assert_stack(own, f"{MAIN};{self.function}", share)
        assert own.values_of("exe") == {self.exe}
        assert profile.under(self.function).values_of("build_id") == {self.build_id}
        # The program is 1 in its own namespace.
        assert len(own.values_of("pid") - {1}) == 1


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    """Containers of every kind, older and newer than dwell, and one profile of them all."""
    directory = tmp_path_factory.mktemp("containers")
    containers = {(kind, age): Container(directory, kind, f"{kind[:7]}_{age}")
                  for kind in KINDS for age in ("older", "newer")}
    with Cgroup() as scope:
        workloads = [containers[kind, "older"].start(scope) for kind in KINDS]
        with Daemon("--cgroup", scope.path, "--frequency", 1999) as dwell:
            workloads += [containers[kind, "newer"].start(scope) for kind in KINDS]
            return containers, run_together(dwell, workloads, 0.1)


@pytest.fixture(scope="module")
def brief(tmp_path_factory):
    """dwell must open a container's file while it lives. On one CPU, where dwell goes first, no
    pause of the machine can hold up dwell alone."""
    directory = tmp_path_factory.mktemp("brief")
    containers = {kind: Container(directory, kind, f"{kind[:7]}_brief") for kind in KINDS}
    pinned = "taskset", "--cpu-list", min(os.sched_getaffinity(0))
    with Cgroup() as scope, Daemon("--cgroup", scope.path, "--frequency", 1999,
                                   wrapper=pinned) as dwell:
        return containers, watch(dwell, lambda: [
            run(scope, *pinned, "chrt", "--idle", 0, *container.command, 30)
            for container in containers.values()])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("age", ["older", "newer"])
def test_each_container_has_the_names_of_its_own_file_at_a_shared_path(seen, kind, age):
    containers, profile = seen
    containers[kind, age].check(profile, 0.98)


@pytest.mark.alone
@pytest.mark.parametrize("kind", KINDS)
def test_a_container_that_lives_30_ms_is_whole_and_named(brief, kind):
    containers, profile = brief
    containers[kind].check(profile, 0.8)


@pytest.mark.guest
def test_a_program_on_overlayfs_is_named_whatever_device_the_kernel_reports(scope, serve, tmp_path):
    older, newer = (Container(tmp_path, "overlay", name) for name in ("older", "newer"))
    workloads = [older.start(scope)]
    dwell = serve("--cgroup", scope.path)
    profile = run_until_named(dwell, [*workloads, newer.start(scope)], 0.5,
                              ["older", "newer", "__libc_start_call_main"])[-1]
    for container in older, newer:
        container.check(profile, 0.9)


@pytest.mark.parametrize("is_asked", [True, False])
def test_a_file_system_can_be_unmounted_soon_after_its_process_has_ended(dwell, scope, tmp_path,
                                                                         is_asked):
    def run_and_unmount():
        run(scope, path, 200)
        deadline = time.monotonic() + 5
        while subprocess.run(["umount", tmp_path], capture_output=True).returncode:
            assert time.monotonic() < deadline, "the file system is still busy"
            time.sleep(0.1)

    subprocess.run(["mount", "-t", "tmpfs", "none", tmp_path], check=True)
    try:
        path = Template("marked").write(tmp_path / "guest", "on_the_mount")
        if is_asked:
            assert_stack(watch(dwell, run_and_unmount).where(exe=str(path)), f"{MAIN};on_the_mount")
        else:
            run_and_unmount()
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], capture_output=True)


DOCKER_ID, PODMAN_ID, POD_CONTAINER_ID, NAMELESS_ID = (digit * 64 for digit in "abcd")
POD_UID = "0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0"
OWNER_LABELS = ("service_name", "unit", "container_id", "container_name", "k8s_pod",
                "k8s_namespace")
OWNERS = {
    "plain": {"service_name": "marked"},
    "system.slice/billing.service/workers":
        {"service_name": "billing.service", "unit": "billing.service"},
    f"system.slice/docker-{DOCKER_ID}.scope":
        {"service_name": "shop", "unit": f"docker-{DOCKER_ID}.scope", "container_id": DOCKER_ID,
         "container_name": "shop"},
    f"libpod_parent/libpod-{PODMAN_ID}":
        {"service_name": "wiki", "container_id": PODMAN_ID, "container_name": "wiki"},
    f"kubepods/burstable/pod{POD_UID}/{POD_CONTAINER_ID}":
        {"service_name": "api", "container_id": POD_CONTAINER_ID, "container_name": "api",
         "k8s_pod": "api-7d9f", "k8s_namespace": "prod"},
    f"kubepods-burstable-pod{POD_UID.replace('-', '_')}.slice:cri-containerd:{POD_CONTAINER_ID}":
        {"service_name": "api", "container_id": POD_CONTAINER_ID, "container_name": "api",
         "k8s_pod": "api-7d9f", "k8s_namespace": "prod"},
    f"docker/{NAMELESS_ID}": {"service_name": "marked", "container_id": NAMELESS_ID},
}
RUNTIME_FILES = {
    f"lib/docker/containers/{DOCKER_ID}/config.v2.json": {"Name": "/shop"},
    "lib/containers/storage/overlay-containers/containers.json":
        [{"id": PODMAN_ID, "names": ["wiki"]}],
    f"log/containers/api-7d9f_prod_api-{POD_CONTAINER_ID}.log": "",
}


def test_labels_say_whose_process_it_is(serve, tmp_path):
    for name, content in RUNTIME_FILES.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(json.dumps(content))
    with contextlib.ExitStack() as stack:
        # systemd's names count only below slices.
        top = stack.enter_context(Cgroup(name=f"dwelltest{time.time_ns()}.slice"))
        cgroups, workloads = {"": top}, {}
        for path in OWNERS:
            parent = ""
            for name in path.split("/"):
                if f"{parent}/{name}" not in cgroups:
                    cgroups[f"{parent}/{name}"] = stack.enter_context(Cgroup(cgroups[parent], name))
                parent += f"/{name}"
            workloads[path] = Workload(cgroups[parent], "stacks/marked")
        dwell = serve("--cgroup", top.path, wrapper=(
            "unshare", "--mount", "sh", "-c", 'mount --bind "$0" /var && exec "$@"', tmp_path))
        profile = run_together(dwell, workloads.values(), 0.01, "type=wall")

    for path, expected in OWNERS.items():
        own = profile.where(pid=workloads[path].pid)
        assert ({label: own.values_of(label) for label in OWNER_LABELS}
                == {label: {expected.get(label)} for label in OWNER_LABELS})
        assert own.values_of("build_id") == {build_id_of(workloads[path].path)}
