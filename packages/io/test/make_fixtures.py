"""Writes the files in fixtures/ with the real NumPy, ml_dtypes and safetensors. Most hold -1, 0, ..., 4 as a 2 x 3 matrix."""

import zipfile
from pathlib import Path
from unittest import mock

import ml_dtypes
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
with mock.patch("zipfile.ZIP64_LIMIT", 0):  # Gives a small file the records of one over 2 GiB.
    np.savez(FOLDER / "zip64.npz", **every_dtype)
    # With a name of six letters, the first entry is as long as the zip64 records.
    np.savez(FOLDER / "zip64-pair.npz", images=floats, labels=floats)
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
pairs = np.arange(12.0).view("c16").reshape(2, 3)
np.savez(FOLDER / "complex.npz", c128=pairs, c64=pairs.astype("c8"), big=pairs.astype(">c8"), fortran=np.asfortranarray(pairs))
np.save(FOLDER / "complex.npy", pairs.astype("c8"))
np.savez(FOLDER / "pair.npz", weight=np.arange(2, dtype="i4"), b=np.zeros((0, 3), "f4"))
np.savez(FOLDER / "finder.npz", x=floats)
with zipfile.ZipFile(FOLDER / "finder.npz", "a", zipfile.ZIP_DEFLATED) as archive:
    archive.writestr("__MACOSX/", b"")
    archive.writestr("__MACOSX/._x.npy", b"\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X")

np.savez(FOLDER / "extensions.npz", bf16=matrix.astype(ml_dtypes.bfloat16), f8e5m2=matrix.astype(ml_dtypes.float8_e5m2))
# What each of the 256 bytes means, under safetensors' name for each 8-bit float.
FLOAT8 = dict(F8_E4M3="e4m3fn", F8_E4M3FNUZ="e4m3fnuz", F8_E5M2="e5m2", F8_E5M2FNUZ="e5m2fnuz", F8_E8M0="e8m0fnu")
every_byte = np.arange(256, dtype="u1")
np.savez_compressed(
    FOLDER / "float8-values.npz",
    **{code: every_byte.view(getattr(ml_dtypes, f"float8_{name}")).astype("f4") for code, name in FLOAT8.items()},
)

safetensors.numpy.save_file(every_dtype, FOLDER / "dtypes.safetensors", metadata={"note": "größe"})

# NumPy has no bfloat16, whose bits are the top half of a float32's.
bits = (floats.view("u4") >> 16).astype("u2")
spec = safetensors.TensorSpec(dtype="bfloat16", shape=[2, 3], data_ptr=bits.ctypes.data, data_len=bits.nbytes)
safetensors.serialize_file({"bf16": spec}, FOLDER / "bf16.safetensors")
