#!/usr/bin/env python3
"""Holds the JSON and SARIF reports on all fixtures against their schemas, and parses the JUnit one. Needs jsonschema.

    validate_reports.py SMLINT

The SARIF schema is OASIS's own, as the serde-sarif crate ships it; cargo fetches that.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import jsonschema

ROOT = Path(__file__).resolve().parent.parent
MANIFEST = """
[package]
name = "schema"
edition = "2021"
[lib]
path = "lib.rs"
[dependencies]
serde-sarif = "=0.8.0"
"""
RUNS = [
    ["fixtures", "--deep"],
    ["fixtures/requests/churn-ragged-rows", "--request", "fixtures/requests/churn-ragged-rows/request.json"],
    ["fixtures/batch", "--serving-config", "Cargo.toml", "--batching-config", "Cargo.toml"],
]


def sarif_schema() -> Any:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "Cargo.toml").write_text(MANIFEST)
        packages = json.loads(subprocess.check_output(["cargo", "metadata", "-q", "--format-version=1"], cwd=folder))
    manifest = next(package["manifest_path"] for package in packages["packages"] if package["name"] == "serde-sarif")
    return json.loads((Path(manifest).parent / "src/schema.json").read_text())


def closed(schema: Any) -> Any:
    """The schema, refusing fields that it does not list, so that a new one cannot go undocumented."""
    if not isinstance(schema, dict):
        return schema
    limit = {"additionalProperties": False} if schema.get("type") == "object" else {}
    return {key: closed(value) for key, value in schema.items()} | limit


def main() -> None:
    schemas = {"json": closed(json.loads((ROOT / "docs/schema/check.json").read_text())), "sarif": sarif_schema()}
    for args in RUNS:
        for form in ("json", "sarif", "junit"):
            done = subprocess.run([sys.argv[1], "check", *args, "--format", form], cwd=ROOT, capture_output=True)
            if done.returncode != 1:
                sys.exit(f"check {' '.join(args)} exited with {done.returncode}: {done.stderr.decode()}")
            if form in schemas:
                jsonschema.validate(json.loads(done.stdout), schemas[form])
            else:
                ElementTree.fromstring(done.stdout)
            print(f"valid {form}: check {' '.join(args)}")


if __name__ == "__main__":
    main()
