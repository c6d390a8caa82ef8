"""Streams each output through SGLang's detectors, and prints the parsed output with each round's CPU time per pass."""

import json
import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "test" / "conformance" / "splitting"))

from detectors import parse_output


def measure_round(request):
    started = time.thread_time()
    pass_count = 0
    while (elapsed_ms := (time.thread_time() - started) * 1000) < request["roundMs"]:
        parse_output(request)
        pass_count += 1
    return elapsed_ms / pass_count


for line in sys.stdin:
    request = json.loads(line)
    parsed = parse_output(request)
    print(json.dumps({"parsed": parsed, "milliseconds": [measure_round(request) for _ in range(request["rounds"])]}))
