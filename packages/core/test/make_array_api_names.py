"""Writes support/array-api-names.json: the functions of the Array API standard. It needs array-api-strict 2.3.1."""

import inspect
import json
from pathlib import Path

import array_api_strict as xp

assert xp.__array_api_version__ == "2024.12"
names = [name for name in xp.__all__ if inspect.isfunction(getattr(xp, name)) and "array_api_strict" not in name]
names += [f"{part}.{name}" for part in ("linalg", "fft") for name in getattr(xp, part).__all__]
(Path(__file__).parent / "support" / "array-api-names.json").write_text(json.dumps(sorted(names), indent=2) + "\n")
