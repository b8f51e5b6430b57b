"""The random bits that every backend shares: SplitMix64 (Steele, Lea and Flood, 2014).

The generator is counter-based. Number i of a stream is a scrambled function of (key, i), so any
number can be worked out alone, in any order, by any thread, and it is the same everywhere.
"""

_LOW_64_BITS = 2**64 - 1
_GOLDEN_RATIO = 0x9E3779B97F4A7C15  # 2⁶⁴ / φ: its multiples spread evenly over 64 bits


def random_bits(key: int, index: int) -> int:
    """The 64 bits at position ``index`` of the stream named ``key``."""
    bits = (key + (index + 1) * _GOLDEN_RATIO) & _LOW_64_BITS
    bits = ((bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9) & _LOW_64_BITS
    bits = ((bits ^ (bits >> 27)) * 0x94D049BB133111EB) & _LOW_64_BITS
    return bits ^ (bits >> 31)


def advanced(key: int, count: int) -> int:
    """The name of the stream that is this one without its first ``count`` numbers."""
    return (key + count * _GOLDEN_RATIO) & _LOW_64_BITS
