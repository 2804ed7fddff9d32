"""The timings in https://github.com/ggml-org/llama.cpp/pull/7433: Llama-2-7B-chat on an AWS Graviton3E.

The two builds keep the names that the pull request gives them. Each figure was reported once.
"""

from typing import NamedTuple

CORE = "neoverse-v1"
THREADS = (2, 4, 8, 16, 32)
# Decoding 512 tokens, in tokens per second, at each count of threads.
DECODING = {
    ("Q4_0", "NEON"): (3.16, 6.21, 11.92, 21.54, 32.38),
    ("Q4_0", "SVE"): (4.05, 7.88, 14.81, 25.77, 36.21),
    ("Q8_0", "NEON"): (3.14, 6.10, 11.46, 20.20, 24.72),
    ("Q8_0", "SVE"): (4.60, 8.97, 16.29, 23.77, 26.01),
}
# "prompt eval time" in the perplexity logs: 512 tokens, in batches of 128, on 32 threads.
PROMPT_SECONDS = {
    ("Q4_0", "NEON"): 10.11036,
    ("Q4_0", "SVE"): 4.34033,
    ("Q8_0", "NEON"): 9.87698,
    ("Q8_0", "SVE"): 3.94002,
}
# Llama-2-7B has 32 layers of four attention and three feed-forward matrices, and then an output matrix.
BLOCKS_PER_TOKEN = (32 * (4 * 4096 * 4096 + 3 * 4096 * 11008) + 32000 * 4096) // 32
PEAK_BANDWIDTH = 307.2  # GB/s: eight channels of DDR5-4800, at 8 bytes a transfer


class Point(NamedTuple):
    format: str
    build: str
    threads: int
    tokens_per_second: float


POINTS = tuple(
    Point(format, build, threads, rate)
    for (format, build), rates in DECODING.items()
    for threads, rate in zip(THREADS, rates, strict=True)
)
