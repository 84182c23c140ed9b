"""How many facts of real memories are held as secrets: python -m tests.benchmarks.sensitive FOLDER

Each subfolder is one memory, as an import would read it. Every hit is printed, so that false alarms can be counted.
"""

import sys
import time

from memoryhub import sensitive
from tests.benchmarks import outside

if __name__ == "__main__":
    texts = [text for groups in outside.memories(sys.argv[1]) for group in groups for text in group]
    sensitive.masked("A first search, which loads the patterns: 0123456789abcdef")
    began = time.perf_counter()
    hits = [text for text in texts if sensitive.kinds_in(text)]
    microseconds = 1e6 * (time.perf_counter() - began) / len(texts)
    for text in hits:
        lines = zip(text.splitlines(), sensitive.masked(text).splitlines(), strict=False)
        print(next(line for line, without in lines if line != without)[:300])
    print(f"{len(hits)} of {len(texts)} facts are held, at {microseconds:.0f} µs a fact.")
