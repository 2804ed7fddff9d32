"""The audit, beside loading each tensor with its library and scanning it with plain NumPy."""

import json
import re
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import safetensors

import qlab
from benchmarks.timing import against, best_seconds, print_table

ROOT = Path(__file__).parent.parent
MATRIX = 4096, 2048
COMMAND = "import sys; from qlab.cli import main; main(['audit', sys.argv[1]])"
PEER = "import sys; from benchmarks.audit import plain_scan; plain_scan(sys.argv[1])"


def each_tensor(path):
    if str(path).endswith(".gguf"):
        import gguf

        yield from (gguf.dequantize(t.data, t.tensor_type) for t in gguf.GGUFReader(path).tensors)
    else:
        with safetensors.safe_open(path, "numpy") as file:
            if file.get_slice(file.keys()[0]).get_dtype() == "BF16":
                import ml_dtypes  # noqa: F401  (slow to import, so the peer pays only when it must)
            yield from (file.get_tensor(name).astype(np.float32, copy=False) for name in file.offset_keys())


def plain_scan(path):
    """The least that would do: one maximum for each block, and none of the audit's outliers or runs."""
    suspects = 0
    for weights in each_tensor(path):
        peaks = np.abs(weights).reshape(-1, 32).max(axis=1)
        suspects += np.count_nonzero(~((peaks > 1e-4) & (peaks < 65504)))
    return suspects


def noise(shape=MATRIX):
    return np.random.default_rng(1).standard_normal(shape, np.float32) * np.float32(0.02)


def write_model(folder, kind, matrices, shape=MATRIX, tokens=0):
    """A file of like matrices: safetensors for a NumPy type, GGUF for a format's name."""
    from tests.model_files import write_gguf, write_safetensors

    names = [f"blk.{index}.ffn_up.weight" for index in range(matrices)]
    if not isinstance(kind, str):
        return write_safetensors(folder / "m.safetensors", dict.fromkeys(names, noise(shape).astype(kind)))
    # IQ4_NL has Q4_0's layout, and stands for the types that only the gguf package decodes.
    raw = qlab.quantize(noise(shape), kind.replace("IQ4_NL", "Q4_0")).blocks.view(np.uint8)
    words = [f"token{index}" for index in range(tokens)]
    return write_gguf(folder / "m.gguf", dict.fromkeys(names, (kind, raw)), lambda w: w.add_token_list(words))


def write_one_tensor(path, tile, repeats):
    """A safetensors file with a single tensor, `tile` over and over, written without holding it."""
    shape, kind = [len(tile) * repeats, *tile.shape[1:]], {2: "BF16", 4: "F32"}[tile.itemsize]
    header = json.dumps({"w": {"dtype": kind, "shape": shape, "data_offsets": [0, tile.nbytes * repeats]}})
    with path.open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header.encode())
        file.writelines([tile.tobytes()] * repeats)
    return path


def run(program, path):
    return subprocess.run(
        [sys.executable, "-c", program, path], cwd=ROOT, check=True, capture_output=True, text=True
    ).stdout


def report_and_peak_megabytes(path):
    """The command's output, and the most memory that it had resident, libraries included. Needs Linux."""
    output = run(f"{COMMAND}; print(open('/proc/self/status').read())", path)
    return output, int(re.search(r"VmHWM:\s*(\d+) kB", output)[1]) * 1024 / 1e6


def speeds(folder):
    import ml_dtypes

    for label, *model in [
        ("safetensors F32", np.float32, 4, (256, 1024)),
        ("GGUF Q4_K", "Q4_K", 4, (256, 1024)),
        ("safetensors F32", np.float32, 32),
        ("safetensors BF16", ml_dtypes.bfloat16, 256),
        ("safetensors F16", np.float16, 16),
        ("GGUF Q4_K", "Q4_K", 16),
        ("GGUF Q8_0", "Q8_0", 16),
        ("GGUF IQ4_NL", "IQ4_NL", 4),
        ("GGUF Q4_K, 50,000 tokens", "Q4_K", 4, MATRIX, 50_000),
    ]:
        path = write_model(folder, *model)
        row = [label, f"{path.stat().st_size / 1e6:,.1f}"]
        for rounds, *rivals in (2, qlab.audit, plain_scan), (1, partial(run, COMMAND), partial(run, PEER)):
            ours, theirs = best_seconds(*(partial(rival, path) for rival in rivals), rounds=rounds)
            row += [f"{ours:.3g}", f"{theirs:.3g}", against(theirs / ours, 2)]
        yield row


def growth(folder):
    holes = noise() * (np.random.default_rng(2).random((MATRIX[0], MATRIX[1] // 32)) < 0.5).repeat(32, axis=1)
    for label, tile, repeats in [
        *(("healthy", noise(), repeats) for repeats in (8, 32, 128)),
        ("half the blocks zero, at random", holes, 8),
        ("all NaN", noise() * np.nan, 8),
        ("every scale near underflow", noise() * np.float32(1e-3), 1),
    ]:
        path = write_one_tensor(folder / "m.safetensors", tile, repeats)
        megabytes = path.stat().st_size / 1e6
        (seconds,) = best_seconds(partial(qlab.audit, path), rounds=2)
        peak = f"{report_and_peak_megabytes(path)[1]:.0f}" if sys.platform == "linux" else "not measured"
        yield label, f"{megabytes:,.0f}", f"{seconds:.2f}", f"{megabytes / seconds:,.0f}", peak


def main():
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            "Audit against a plain NumPy scan (seconds, file in the page cache)",
            ["File", "MB", "qlab.audit", "NumPy", "Ratio", "qlab audit", "NumPy script", "Ratio"],
            speeds(Path(folder)),
        )
        print_table(
            "Audit of a single F32 tensor (target: under 500 MB for 4 GB)",
            ["Weights", "MB", "Seconds", "MB/s", "The command's peak memory, MB"],
            growth(Path(folder)),
        )
