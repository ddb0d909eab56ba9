"""Helpers for tests that run, interrupt and kill other processes."""

import signal
import subprocess
import sys
import time


def python(*arguments, **options):
    """Start Python with Ctrl-C working, even if the tests run in the background, where it is ignored."""
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
