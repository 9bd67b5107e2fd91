"""Fast, vectorised hashes. They can collide, so callers compare the values that hash alike."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]

_WORD_BYTES = 8
_LOW_BYTE_MASKS = np.array([(1 << 8 * size) - 1 for size in range(_WORD_BYTES + 1)], np.uint64)
"""Entry n keeps the first n bytes of a little-endian word."""
_HASHED_BYTES = 128
"""Of a longer text, half are taken from each end. More give fewer collisions, and take longer."""
_SPLITMIX64_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))


def mix_bits(bits: Hashes) -> Hashes:
    """Scramble 64-bit words in place, one to one, by the xor-shift-multiply rounds of SplitMix64."""
    for shift, factor in _SPLITMIX64_ROUNDS:
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return bits


def text_bytes(text: Any) -> tuple[NDArray[np.int64], bytes]:
    """The offsets and UTF-8 bytes of an Arrow `large_string` array.

    String i is `content[offsets[i] : offsets[i + 1]]`.
    """
    _, offset_buffer, data = text.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(text) + 1, _WORD_BYTES * text.offset)
    content = data[offsets[0] : offsets[-1]].to_pybytes() if data else b""
    return offsets - offsets[0], content


def text_hashes(text: Any) -> Hashes:
    """Hash the length and bytes of each string in an Arrow `large_string` array. Null hashes as ""."""
    offsets, content = text_bytes(text.fill_null(""))
    # Overlapping words: entry i is the eight bytes from offset i on.
    words: Hashes = np.ndarray(
        len(content) + 1, np.uint64, content + bytes(_WORD_BYTES), strides=(1,)
    )
    starts, lengths = offsets[:-1], np.diff(offsets)
    hashes = lengths.astype(np.uint64)
    for hashed in range(0, min(int(lengths.max(initial=0)), _HASHED_BYTES), _WORD_BYTES):
        remaining = lengths - hashed
        positions = starts + hashed
        if hashed >= _HASHED_BYTES // 2:
            positions += np.maximum(lengths - _HASHED_BYTES, 0)  # skip the middle of a long text
        word = words[np.minimum(positions, len(content))]
        word &= _LOW_BYTE_MASKS.take(remaining, mode="clip")
        hashes = np.where(remaining > 0, mix_bits(hashes + word), hashes)
    return hashes
