#!/usr/bin/env python3
"""Writes data/op_history.tsv and data/releases.tsv from the registries of the published packages.

    op_history.py [--cache DIR] [--check]

Run it on x86-64 Linux, with the newest TensorFlow installed and micromamba on the PATH. The first
run downloads several gigabytes of wheels, one release at a time. docs/targets.md explains the columns.
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from tensorflow.core.framework import kernel_def_pb2, op_def_pb2, types_pb2, versions_pb2
from tensorflow.python.framework import op_def_registry

from op_sources import RELEASES, TEXT, fill_cache, libraries, requirement, runtime_dump

DATA = Path(__file__).resolve().parent.parent / "data"
COLUMNS = ("op", "package", "served", "no_cpu_kernel", "unknown_attrs", "required_attrs", "refused_values")

# A graph pass replaces this op before any kernel is looked for.
REWRITTEN = {"AccumulateNV2"}
# Their kernels are in the Python package, which old wheels do not keep apart from the runtime.
PYTHON_OPS = {"PyFunc", "PyFuncStateless", "EagerPyFunc"}
# Only builds with TensorRT register these, so the wheels say nothing about their history.
TENSORRT_OPS = {
    "TRTEngineOp",
    "CreateTRTResourceHandle",
    "InitializeTRTResource",
    "SerializeTRTResource",
    "GetCalibrationDataOp",
}
DTYPES = frozenset(name for name, number in types_pb2.DataType.items() if 0 < number < 100)

# What the stock server links, from tensorflow_serving/model_servers/BUILD and workspace.bzl.
TEXT_SERVED_SINCE = "2.0"
FORESTS = "tensorflow-decision-forests"
FORESTS_SERVED_SINCE = "2.11"
FORESTS_PINNED_BUILD = "2.12"  # The server pins 1.3.0, which was built against this release.
CONTRIB = "tf.contrib"
CONTRIB_NOT_LINKED = ("/contrib/image/", "/contrib/resampler/")  # Not in contrib/BUILD's contrib_kernels.


@dataclass(frozen=True)
class Registry:
    ops: dict[str, op_def_pb2.OpDef]
    devices: dict[str, set[str]]


def parse_ops(dump: bytes) -> dict[str, op_def_pb2.OpDef]:
    # Names with a leading underscore are made by the runtime's own passes, never by an export.
    return {op.name: op for op in op_def_pb2.OpList.FromString(dump).op if not op.name.startswith("_")}


def read_registry(cache: Path, release: str) -> Registry:
    devices = defaultdict(set)
    for kernel in kernel_def_pb2.KernelList.FromString(runtime_dump(cache, release, "kernels")).kernel:
        if not kernel.label:
            devices[kernel.op].add(kernel.device_type)
    return Registry(parse_ops(runtime_dump(cache, release, "ops")), devices)


def spans(releases: Iterable[str]) -> str:
    """`1.15-2.3,2.6,2.9-`: runs of releases, the last one open if it reaches the newest."""
    runs: list[list[int]] = []
    for index in sorted(map(RELEASES.index, set(releases))):
        if runs and runs[-1][1] == index - 1:
            runs[-1][1] = index
        else:
            runs.append([index, index])

    def text(first: int, last: int) -> str:
        if last == len(RELEASES) - 1:
            return f"{RELEASES[first]}-"
        return RELEASES[first] if first == last else f"{RELEASES[first]}-{RELEASES[last]}"

    return ",".join(text(first, last) for first, last in runs)


def since(release: str) -> tuple[str, ...]:
    return RELEASES[RELEASES.index(release) :]


def cell(facts: Iterable[tuple[str, str]]) -> str:
    """`fact@spans` for each fact, from (fact, release) pairs."""
    releases = defaultdict(list)
    for fact, release in facts:
        releases[fact].append(release)
    return " ".join(f"{fact}@{spans(releases[fact])}" for fact in sorted(releases))


def missing_kernels(name: str, history: dict[str, Registry]) -> Iterator[tuple[str, str]]:
    on_gpu = any("GPU" in registry.devices[name] for registry in history.values())
    for release, registry in history.items():
        devices = registry.devices[name]
        if name in PYTHON_OPS:
            yield "python", release
        elif devices & {"CPU", "DEFAULT"} or name in REWRITTEN:
            # The CPU kernel of XLA's own ops only hands the op to the compiler.
            if name.startswith("Xla") and "XLA_CPU_JIT" in devices:
                yield "compiles", release
        elif "XLA_CPU_JIT" in devices:
            yield "xla", release
        else:
            yield "gpu" if on_gpu else "none", release


def allowed_values(attr: op_def_pb2.OpDef.AttrDef) -> frozenset[str] | None:
    """None where any value will do, and the values cannot be listed."""
    listed = attr.allowed_values.list
    if attr.type in ("type", "list(type)"):
        return frozenset(map(types_pb2.DataType.Name, listed.type)) or DTYPES
    return frozenset(value.decode() for value in listed.s) or None


def refused_values(name: str, history: dict[str, op_def_pb2.OpDef.AttrDef]) -> Iterator[str]:
    """`attr=a|b@spans` for the values that some releases allow and others do not."""
    allowed = {release: values for release, attr in history.items() if (values := allowed_values(attr))}
    by_spans = defaultdict(list)
    for value in sorted(frozenset[str]().union(*allowed.values())):
        if refusing := spans(release for release, values in allowed.items() if value not in values):
            by_spans[refusing].append(value)
    return (f"{name}={'|'.join(values)}@{refusing}" for refusing, values in sorted(by_spans.items()))


def core_row(name: str, registries: dict[str, Registry]) -> tuple[str, ...]:
    history = {release: registry for release, registry in registries.items() if name in registry.ops}
    attrs: dict[str, dict[str, op_def_pb2.OpDef.AttrDef]] = defaultdict(dict)
    for release, registry in history.items():
        for attr in registry.ops[name].attr:
            attrs[attr.name][release] = attr
    unknown = [(attr, release) for attr, known in attrs.items() for release in history if release not in known]
    required = []
    for attr, known in attrs.items():
        needed = [release for release, definition in known.items() if not definition.HasField("default_value")]
        if len(needed) < len(history):
            required += [(attr, release) for release in needed]
    refused = " ".join(fact for attr in sorted(attrs) for fact in refused_values(attr, attrs[attr]))
    kernels = cell(missing_kernels(name, history))
    return name, "tensorflow", spans(history), kernels, cell(unknown), cell(required), refused


def core_rows(cache: Path) -> Iterator[tuple[str, ...]]:
    registries = {release: read_registry(cache, release) for release in RELEASES}
    newest = registries[RELEASES[-1]].ops
    for name in {name for registry in registries.values() for name in registry.ops}:
        if name in TENSORRT_OPS:
            yield name, "tensorflow", spans(RELEASES), f"gpu@{spans(RELEASES)}"
        # Old wheels link TensorFlow's test ops into the runtime. Today only Python registers them.
        elif name in newest or op_def_registry.get(name) is None:
            yield core_row(name, registries)


def served(package: str, path: str, release: str) -> tuple[str, ...]:
    """The releases of the stock server that link a library which was built against `release`."""
    if package == TEXT:
        return since(max(release, TEXT_SERVED_SINCE, key=RELEASES.index))
    if package == FORESTS and release == FORESTS_PINNED_BUILD and "/inference/" in path:
        return since(FORESTS_SERVED_SINCE)
    return (
        (release,)
        if package == CONTRIB and release.startswith("1.") and not any(part in path for part in CONTRIB_NOT_LINKED)
        else ()
    )


def foreign_rows(cache: Path) -> Iterator[tuple[str, ...]]:
    ops: dict[tuple[str, str], set[str]] = defaultdict(set)
    for release in RELEASES:
        for library in libraries(cache, release):
            package = CONTRIB if "/contrib/" in library.path else library.package
            for name in parse_ops(library.ops):
                ops[name, package].update(served(package, library.path, release))
    return ((name, package, spans(releases)) for (name, package), releases in ops.items())


def release_rows(cache: Path) -> Iterator[tuple[str, ...]]:
    for release in RELEASES:
        versions = versions_pb2.VersionDef.FromString(runtime_dump(cache, release, "versions"))
        yield release, str(versions.producer), requirement(release)


def table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    return "".join("\t".join(row).rstrip("\t") + "\n" for row in (header, *rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/smlint/op-registries")
    parser.add_argument("--check", action="store_true", help="fail if the committed tables differ")
    arguments = parser.parse_args()
    cache = arguments.cache
    fill_cache(cache)
    # smlint finds a row by bisection, and takes the first row of an op for TensorFlow's own.
    rows = sorted((*core_rows(cache), *foreign_rows(cache)), key=lambda row: (row[0], row[1] != "tensorflow", row))
    tables = {
        DATA / "op_history.tsv": table(COLUMNS, rows),
        DATA / "releases.tsv": table(("release", "graph_def_version", "wheel"), release_rows(cache)),
    }
    for path, text in tables.items():
        if not arguments.check:
            path.write_text(text)
        elif path.read_text() != text:
            sys.exit(f"{path} is out of date")


if __name__ == "__main__":
    main()
