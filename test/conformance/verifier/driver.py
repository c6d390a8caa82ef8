"""Runs pytest in the verifier's directory, and prints the result of each test that was not skipped."""

import contextlib
import io
import json
import os
import sys

import pytest

sys.dont_write_bytecode = True


class ResultCollector:
    results = []

    def pytest_runtest_logreport(self, report):
        if report.failed or (report.passed and report.when == "call"):
            message = getattr(getattr(report.longrepr, "reprcrash", None), "message", report.longreprtext)
            self.results.append({"test": report.nodeid, "passed": report.passed, "message": message})


request = json.loads(input())
os.chdir(request["directory"])
sys.path.insert(0, request["directory"])
collector = ResultCollector()
with contextlib.redirect_stdout(io.StringIO()) as log:
    code = pytest.main(["-p", "no:cacheprovider", "--tb=line", *request["arguments"]], plugins=[collector])
if code not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
    sys.exit(log.getvalue())
print(json.dumps(collector.results))
