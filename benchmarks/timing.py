"""Timing and tables, shared by the benchmarks."""

import math
import time
from collections.abc import Callable, Iterable, Sequence


def best_seconds(*rivals: Callable[[], object], rounds: int = 3) -> list[float]:
    """Each rival's best wall time. They take turns, so that a busy moment costs all alike."""
    best = [math.inf] * len(rivals)
    for _ in range(rounds):
        for index, rival in enumerate(rivals):
            start = time.perf_counter()
            rival()
            best[index] = min(best[index], time.perf_counter() - start)
    return best


def against(ratio: float, target: float) -> str:
    """A speed ratio with its verdict, where more is better."""
    return f"{ratio:.1f}x ({'target' if ratio >= target else 'MISSES'} {target:g}x)"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, a row at a time as the rows are measured."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
