#!/usr/bin/env python3
"""Runs a release build on inputs too large for `cargo test`, and fails if one crashes or takes over 1 GB. Unix only.

check_limits.py SMLINT
"""

import gzip
import io
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"
MAX_MEGABYTES = 1000
# Only so that a hang ends.
MAX_CPU_SECONDS = 300


def field(number: int, payload: bytes) -> bytes:
    length, size = bytearray(), len(payload)
    while size >= 0x80:
        length.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([number << 3 | 2, *length, size]) + payload


def node(name: str, op: str, source: str = "", type_attr: bytes = b"T") -> bytes:
    inputs = field(3, source.encode()) if source else b""
    is_float = field(5, field(1, type_attr) + field(2, b"\x30\x01"))
    return field(1, field(1, name.encode()) + field(2, op.encode()) + inputs + is_float)


def export(folder: Path, nodes: Iterable[bytes], output: str, signatures: int = 1) -> list[str]:
    """Each signature leads from the placeholder n0, of shape (batch,), to `output`."""

    def entry(number: int, name: str) -> bytes:
        info = field(1, f"{name}:0".encode()) + b"\x10\x01" + field(3, field(2, b"\x08" + b"\xff" * 9 + b"\x01"))
        return field(number, field(1, b"x") + field(2, info))

    graph = bytearray(node("n0", "Placeholder", type_attr=b"dtype"))
    for message in nodes:
        graph += message
    names = [b"serving_default", *(b"s%d" % index for index in range(1, signatures))]
    listed = b"".join(field(5, field(1, name) + field(2, entry(1, "n0") + entry(2, output))) for name in names)
    (folder / "saved_model.pb").write_bytes(field(2, field(1, field(4, b"serve")) + field(2, bytes(graph)) + listed))
    return ["."]


def chain(folder: Path, length: int, signatures: int = 1) -> list[str]:
    return export(folder, (node(f"n{n + 1}", "Relu", f"n{n}") for n in range(length)), f"n{length}", signatures)


def empty_nodes(folder: Path) -> list[str]:
    return export(folder, [b"\x0a\x00" * 30_000_000], "n0")


def request(folder: Path, text: bytes) -> list[str]:
    (folder / "request.json").write_bytes(text)
    return [str(FIXTURES / "requests/attention-rest-row"), "--request", "request.json"]


def bomb(folder: Path) -> list[str]:
    member = tarfile.TarInfo("saved_model.pb")
    member.size = 7 << 30
    zeros = gzip.compress(bytes(64 << 20))
    with io.FileIO(folder / "bomb.tar.gz", "w") as archive:
        archive.writelines([gzip.compress(member.tobuf()), *[zeros] * 113])
    return ["bomb.tar.gz"]


ROW = b"[" + b"1," * 511 + b"1]"
# What is built, and words that the answer must hold.
CASES: dict[str, tuple[Callable[[Path], list[str]], str]] = {
    "a chain of a million nodes": (lambda folder: chain(folder, 1_000_000), "Analysed 1 signature in full"),
    "2,000 signatures of 100,000 nodes": (lambda folder: chain(folder, 100_000, 2000), "ran out of its budget"),
    "30 million empty nodes": (empty_nodes, "more than smlint reads"),
    "a request of 100 MB": (
        lambda folder: request(folder, b'{"instances":[%s]}' % b",".join([ROW] * 98_000)),
        "Checked",
    ),
    "a request nested a million deep": (lambda folder: request(folder, b"[" * 1_000_000), "nests over"),
    "an archive of 7 GB of zeros": (bomb, "which is the limit"),
}


def main() -> int:
    if len(sys.argv) == 4:
        # Inputs are built in a process of their own, since a child's peak memory starts from its parent's.
        print("\n".join(CASES[sys.argv[2]][0](Path(sys.argv[3]))))
        return 0
    failures = 0
    for name, (_, expected) in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            args = subprocess.check_output([sys.executable, __file__, "build", name, folder], text=True).splitlines()
            limited = ["sh", "-c", f'ulimit -t {MAX_CPU_SECONDS}; exec "$@" 2>&1', "sh", os.path.abspath(sys.argv[1])]
            start = time.monotonic()
            with subprocess.Popen([*limited, "check", *args], cwd=folder, stdout=subprocess.PIPE, text=True) as process:
                answer = process.stdout.read() if process.stdout else ""
                _, status, usage = os.wait4(process.pid, 0)
        megabytes = usage.ru_maxrss // (1 << 20 if sys.platform == "darwin" else 1 << 10)
        passed = os.waitstatus_to_exitcode(status) in (0, 1, 2) and expected in answer and megabytes < MAX_MEGABYTES
        print(f"{'ok' if passed else 'FAILED'}: {name}: {time.monotonic() - start:.2f} s, {megabytes} MB")
        if not passed:
            print(answer[:2000])
            failures += 1
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
