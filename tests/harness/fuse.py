"""A FUSE file system of a few read-only files, which can stop answering. For guests only."""

import ctypes
import errno
import os
import select
import struct
import threading
from pathlib import Path

from . import IN_GUEST

# The layouts and numbers are those of linux/fuse.h.
LOOKUP, FORGET, GETATTR, OPEN, READ, INIT, INTERRUPT, BATCH_FORGET = 1, 2, 3, 14, 15, 26, 36, 42
REQUEST = struct.Struct("<IIQQ16x")
ROOT_NODE, FIRST_FILE_NODE = 1, 2
KEEP_CACHE = 2
MNT_DETACH = 2

_libc = ctypes.CDLL(None, use_errno=True)


class FuseMount:
    """The kernel may cache the files' pages, but must ask again about names and attributes."""

    def __init__(self, path: Path, files: dict[str, bytes]) -> None:
        if not IN_GUEST:
            raise RuntimeError("a file system that hangs belongs in a guest")
        self.path = path
        self._names, self._contents = list(files), list(files.values())
        self._is_hung = self._is_closing = False
        self._device = os.open("/dev/fuse", os.O_RDWR)
        path.mkdir()
        options = f"fd={self._device},rootmode=40000,user_id=0,group_id=0,allow_other"
        if _libc.mount(b"none", bytes(path), b"fuse", 0, options.encode()):
            raise OSError(ctypes.get_errno(), f"cannot mount {path}")
        self._server = threading.Thread(target=self._serve, daemon=True)
        self._server.start()

    def __enter__(self) -> "FuseMount":
        return self

    def __exit__(self, *_: object) -> None:
        """Fails every request that waits, which frees the processes behind them."""
        self._is_closing = True
        self._server.join()
        os.close(self._device)
        _libc.umount2(bytes(self.path), MNT_DETACH)

    def hang(self) -> None:
        """Requests are still taken. Not even SIGKILL ends the wait for one that has been."""
        self._is_hung = True

    def _serve(self) -> None:
        while not self._is_closing:
            if not select.select([self._device], [], [], 0.2)[0]:
                continue
            request = os.read(self._device, 1 << 17)
            _, operation, unique, node = REQUEST.unpack_from(request)
            if self._is_hung or operation in (FORGET, BATCH_FORGET, INTERRUPT):
                continue
            answer = self._answer(operation, node, request[REQUEST.size:])
            error, body = (answer, b"") if isinstance(answer, int) else (0, answer)
            os.write(self._device, struct.pack("<IiQ", 16 + len(body), -error, unique) + body)

    def _attributes(self, node: int) -> bytes:
        is_root = node == ROOT_NODE
        size = 0 if is_root else len(self._contents[node - FIRST_FILE_NODE])
        return struct.pack("<QQ44xII20x", node, size, 0o40755 if is_root else 0o100755, 1)

    def _answer(self, operation: int, node: int, body: bytes) -> bytes | int:
        """Returns the reply, or an errno."""
        if operation == INIT:
            return struct.pack("<IIII4xI40x", 7, 31, 1 << 17, 0, 4096)
        if operation == GETATTR:
            return bytes(16) + self._attributes(node)
        if operation == LOOKUP:
            name = body.rstrip(b"\0").decode()
            if name not in self._names:
                return errno.ENOENT
            node = FIRST_FILE_NODE + self._names.index(name)
            return struct.pack("<Q32x", node) + self._attributes(node)
        if operation == OPEN:
            return struct.pack("<8xI4x", KEEP_CACHE)
        if operation == READ:
            offset, size = struct.unpack_from("<8xQI", body)
            return self._contents[node - FIRST_FILE_NODE][offset:offset + size]
        return errno.ENOSYS
