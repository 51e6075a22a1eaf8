"""Collects a family's cases from a worker process, which is replaced when a kernel crashes it."""

import importlib
import json
import multiprocessing
import os
import resource
import traceback
from collections import Counter
from multiprocessing.connection import Connection

from .case import Case, Family
from .faults import spoil
from .kernels import Dropped, observe

ATTEMPTS_PER_CASE = 5
MOST_FAILING = 0.45
PATIENCE_SECONDS = 60
MEMORY_LIMIT = 4 << 30


class BrokenGenerator(Exception):
    """A generator raised an exception, or made no case that runs."""


def record_family(name: str, verbose: bool) -> list[str]:
    family: Family = importlib.import_module(f"{__package__}.families.{name}").cases
    lines: list[str] = []
    numbers: Counter[str] = Counter()
    problems: list[str] = []
    worker = Worker(family)
    for entry, (op, _, _) in enumerate(family.entries):
        try:
            records = _collect(worker, entry, verbose)
        except BrokenGenerator as error:
            problems.append(str(error))
            continue
        for text in records:
            lines.append(f'{{"name":"{op}/{numbers[op]}",{text[1:]}')
            numbers[op] += 1
    worker.stop()
    if problems:
        raise BrokenGenerator("\n".join(f"{name}: {problem}" for problem in problems))
    return lines


def _collect(worker: "Worker", entry: int, verbose: bool) -> list[str]:
    """Distinct records from one generator, of which a limited share fail."""
    op, count, generator = worker.family.entries[entry]
    records: list[str] = []
    failing = 0
    for attempt in range(count * ATTEMPTS_PER_CASE):
        # Each case has its own seed, so editing one generator leaves the others' cases alone.
        seed = f"{op}/{generator.__name__}/{attempt}"
        verdict, text = worker.ask(entry, seed)
        if verdict == "bug":
            raise BrokenGenerator(f"{seed}: {text}")
        if verdict not in ("runs", "fails"):
            if verbose:
                print(f"dropped {seed}: {' '.join(text.split())[:240] or verdict}")
        elif text not in records and (verdict == "runs" or failing < count * MOST_FAILING):
            records.append(text)
            failing += verdict == "fails"
        if len(records) == count:
            break
    if failing == len(records):
        raise BrokenGenerator(f"no case of {op} runs; see --verbose")
    return records


class Worker:
    def __init__(self, family: Family) -> None:
        self.family = family
        self.start()

    def start(self) -> None:
        # Forking skips the import of TensorFlow, and is safe as the parent never runs a graph.
        context = multiprocessing.get_context("fork")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(self.family, theirs), daemon=True)
        self.process.start()
        theirs.close()

    def stop(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()

    def ask(self, entry: int, seed: str) -> tuple[str, str]:
        """A verdict (runs, fails, dropped, bug, crash or hang), with the record or the reason."""
        self.pipe.send((entry, seed))
        try:
            verdict, text = self.pipe.recv() if self.pipe.poll(PATIENCE_SECONDS) else ("hang", "")
        except EOFError:
            verdict, text = "crash", ""
        if verdict in ("hang", "crash"):
            self.stop()
            self.start()
        return verdict, text


def _serve(family: Family, pipe: Connection) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT, MEMORY_LIMIT))
    while True:
        entry, seed = pipe.recv()
        op, _, generator = family.entries[entry]
        case = Case(op, seed)
        try:
            generator(case)
            if case.wants_fault:
                spoil(case)
            record = observe(case)
            text = json.dumps(record, separators=(",", ":"), allow_nan=False)
            pipe.send(("fails" if "error" in record else "runs", text))
        except Dropped as reason:
            pipe.send(("dropped", str(reason)))
        except Exception:
            pipe.send(("bug", traceback.format_exc(limit=3)))
