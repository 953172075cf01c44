"""Times the judging of output, with whichever hpcconsole this Python has, and prints seconds.

python judging.py TEST_FILE OUTPUT_FILE REPEATS
"""

import sys
import time
import timeit
from pathlib import Path

from hpcconsole.catalog.load import load

try:
    from hpcconsole.readers.reading import Reading
except ImportError:
    from hpcconsole.results.reading import Reading  # as in the release that is compared with

CHUNK = 2 << 20


def judge(spec, chunks):
    reading = Reading(spec)
    for chunk in chunks:
        reading.feed(0, "stdout", chunk, last=chunk is chunks[-1])
    assert not reading.obstacle, reading.obstacle
    assert not reading.faults(), reading.faults()
    reading.series()


def main(test_file, output_file, repeats):
    spec = load([Path(test_file)]).tests["judged"].first
    with open(output_file, "rb") as output:
        chunks = list(iter(lambda: output.read(CHUNK), b""))
    # The least, since the first also does what a run does once for all its cases.
    rounds = 30 if int(repeats) > 1 else 1
    timer = timeit.Timer(lambda: judge(spec, chunks), timer=time.process_time)
    print(min(timer.repeat(rounds, int(repeats))) / int(repeats))


main(*sys.argv[1:])
