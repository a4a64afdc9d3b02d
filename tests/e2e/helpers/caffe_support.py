"""Writes small Caffe networks."""

from pathlib import Path

import numpy as np


def varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number: int, payload: bytes) -> bytes:
    return varint(number << 3 | 2) + varint(len(payload)) + payload


def blob(array: np.ndarray, *, old: bool) -> bytes:
    data = field(5, array.astype("<f4").tobytes())
    if not old:
        return field(7, field(1, b"".join(map(varint, array.shape)))) + data
    padded = (1,) * (4 - array.ndim) + array.shape
    return b"".join(varint(i + 1 << 3) + varint(n) for i, n in enumerate(padded)) + data


def write_network(
    folder: Path, text: str, arrays: dict[str, list[np.ndarray]], *, old: bool = False
) -> Path:
    layers, name, blobs = (2, 4, 6) if old else (100, 1, 7)
    (folder / "net.caffemodel").write_bytes(
        b"".join(
            field(
                layers,
                field(name, key.encode()) + b"".join(field(blobs, blob(a, old=old)) for a in own),
            )
            for key, own in arrays.items()
        )
    )
    (folder / "net.prototxt").write_text(text)
    return folder / "net.prototxt"


def random(shape: tuple[int, ...], seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def declare(name: str, shape: tuple[int, ...]) -> str:
    return f'input: "{name}" input_shape {{ {" ".join(f"dim: {n}" for n in shape)} }}\n'


def layer(kind: str, settings: str = "", bottoms: str = "x", tops: str = "y") -> str:
    """A layer named after its first top."""
    ends = [f'bottom: "{b}"' for b in bottoms.split()] + [f'top: "{t}"' for t in tops.split()]
    return f'layer {{ name: "{tops.split()[0]}" type: "{kind}" {" ".join(ends)} {settings} }}\n'
