"""Writes the files in fixtures/ with the real NumPy and safetensors. Most hold -1, 0, ..., 4 as a 2 x 3 matrix."""

from pathlib import Path
from unittest import mock

import numpy as np
import safetensors.numpy

FOLDER = Path(__file__).parent / "fixtures"
CODES = dict(bool="b1", i8="i1", u8="u1", i16="i2", u16="u2", i32="i4", u32="u4", i64="i8", u64="u8")
CODES.update(f16="f2", f32="f4", f64="f8")

matrix = np.arange(-1, 5).reshape(2, 3)
floats = matrix.astype("f4")
every_dtype = {name: matrix.astype(code) for name, code in CODES.items()}

for version in (1, 2, 3):
    with open(FOLDER / f"version{version}.npy", "wb") as file:
        np.lib.format.write_array(file, floats, version=(version, 0))
np.save(FOLDER / "fortran.npy", np.asfortranarray(np.arange(24, dtype=">i2").reshape(2, 3, 4)))
np.save(FOLDER / "scalar.npy", np.float64(0.1))
np.save(FOLDER / "empty.npy", np.zeros((0, 3), "f4"))

np.savez(FOLDER / "stored.npz", **every_dtype)
np.savez_compressed(FOLDER / "compressed.npz", **every_dtype)
with mock.patch("zipfile.ZIP64_LIMIT", 0):  # Gives a small file the records of one over 4 GiB.
    np.savez(FOLDER / "zip64.npz", **every_dtype)
np.savez(FOLDER / "big-endian.npz", **{name: matrix.astype(">" + code) for name, code in CODES.items()})
np.savez(FOLDER / "names.npz", floats, **{name: floats for name in ("größe 重", "a/b.npy", "../up", "__proto__", " x ")})
np.savez(
    FOLDER / "unsupported.npz",
    good=floats,
    pickled=np.array([{}], dtype=object),
    complex=np.array([1j]),
    strings=np.array(["text"]),
    structured=np.zeros(2, dtype=[("a", "f4"), ("b", "i4")]),
)

safetensors.numpy.save_file(every_dtype, FOLDER / "dtypes.safetensors", metadata={"note": "größe"})

# NumPy has no bfloat16, whose bits are the top half of a float32's.
bits = (floats.view("u4") >> 16).astype("u2")
spec = safetensors.TensorSpec(dtype="bfloat16", shape=[2, 3], data_ptr=bits.ctypes.data, data_len=bits.nbytes)
safetensors.serialize_file({"bf16": spec}, FOLDER / "bf16.safetensors")
