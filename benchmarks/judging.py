"""Times the judging of output, with whichever hpcconsole this Python has, and prints seconds.

python judging.py TEST_FILE OUTPUT_FILE REPEATS
"""

import sys
import time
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
    if int(repeats) > 1:
        judge(spec, chunks)  # what a run does once for all its cases
    began = time.process_time()
    for _ in range(int(repeats)):
        judge(spec, chunks)
    print((time.process_time() - began) / int(repeats))


main(*sys.argv[1:])
