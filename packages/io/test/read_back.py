"""Prints, as JSON, what the real NumPy and safetensors read from the file named by the argument."""

import json
import sys

import numpy as np
import safetensors
import safetensors.numpy

path = sys.argv[1]
metadata = None
if path.endswith(".safetensors"):
    arrays = safetensors.numpy.load_file(path)
    metadata = safetensors.safe_open(path, "numpy").metadata()
else:
    arrays = np.load(path) if path.endswith(".npz") else {"": np.load(path)}

described = {name: [array.dtype.name, array.shape, [str(int(v)) for v in array.flat]] for name, array in arrays.items()}
json.dump({"arrays": described, "metadata": metadata}, sys.stdout)
