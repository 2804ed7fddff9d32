"""Run the benchmarks, or those named: `python -m benchmarks [TOPIC ...]`."""

import pkgutil
import subprocess
import sys

import benchmarks

TOPICS = [
    module.name
    for module in pkgutil.iter_modules(benchmarks.__path__)
    if module.name not in ("__main__", "timing")
]

# A process each, so that one benchmark's memory and threads cannot touch the next.
for topic in sys.argv[1:] or TOPICS:
    if topic not in TOPICS:
        sys.exit(f"Unknown benchmark {topic!r}. Choose from: {', '.join(TOPICS)}.")
    subprocess.run([sys.executable, "-c", f"from benchmarks.{topic} import main; main()"], check=True)
