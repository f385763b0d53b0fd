"""Writes version-1.safetensors from the format's description in docs/products.md, with no code of custos."""

import json
import struct
from pathlib import Path

ROWS, LENGTH = 3, 64


def bf16(value):
    return struct.pack("<f", value)[2:]


header, data = {}, b""
for bits, size in (4, 32), (8, 16):
    groups = LENGTH // size
    levels = [(7 * i + 3 * row) % 2**bits for row in range(ROWS) for i in range(LENGTH)]
    packed = sum(level << (bits * place) for place, level in enumerate(levels)).to_bytes(len(levels) * bits // 8, "little")
    ranges = b"".join(bf16(2 ** -(row + group)) + bf16(group - 1.5 * row) for row in range(ROWS) for group in range(groups))
    for key, shape, content in (
        ("levels", [ROWS, LENGTH * bits // 32], packed),
        ("ranges", [ROWS, groups], ranges),
        ("format", [1, bits, size, 0], b""),
    ):
        header[f"in{bits}.{key}"] = {"dtype": "U32", "shape": shape, "data_offsets": [len(data), len(data + content)]}
        data += content

text = json.dumps(header, separators=(",", ":")).encode()
text += b" " * (-len(text) % 8)
Path(__file__).with_name("version-1.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + data)
