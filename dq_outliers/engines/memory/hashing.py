"""Quick hashes of whole arrays. They only sieve: whatever they find alike is then compared."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]

_MASKS = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)
_WORDS = 16


def mix_bits(bits: Hashes) -> Hashes:
    """Scrambles in place, one for one, by the last steps of SplitMix64."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return bits


def text_bytes(text: Any) -> tuple[NDArray[np.int64], bytes]:
    """For an Arrow array of large strings: where each starts and the last ends, and their bytes."""
    _, offsets, content = text.buffers()
    edges = np.frombuffer(offsets, np.int64, len(text) + 1, 8 * text.offset)
    return edges - edges[0], content[edges[0] : edges[-1]].to_pybytes() if content else b""


def text_hashes(text: Any) -> Hashes:
    """Of each text's length and bytes, eight at a time. Of a long text, only the start and the end."""
    edges, content = text_bytes(text.fill_null(""))
    words: Hashes = np.ndarray(len(content) + 1, np.uint64, content + bytes(8), strides=(1,))
    starts, lengths = edges[:-1], np.diff(edges)
    hashes = lengths.astype(np.uint64)
    for done in range(0, min(int(lengths.max(initial=0)), 8 * _WORDS), 8):
        left = lengths - done
        places = starts + (
            done if done < 4 * _WORDS else np.maximum(done, left + 2 * done - 8 * _WORDS)
        )
        word = words[np.minimum(places, len(content))] & _MASKS.take(left, mode="clip")
        hashes = np.where(left > 0, mix_bits(hashes + word), hashes)
    return hashes
