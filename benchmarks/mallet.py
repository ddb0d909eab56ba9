"""MALLET, through its launcher."""

from __future__ import annotations

import os
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path

from benchmarks.harness import ALPHA, BETA, SEED

_LOGGING = """handlers = java.util.logging.ConsoleHandler
.level = FINE
java.util.logging.ConsoleHandler.level = FINE
java.util.logging.ConsoleHandler.formatter = cc.mallet.util.PlainLogFormatter
"""
"""At this level there is a line at the end of every sweep, before any scoring."""


def training(topics: int, sweeps: int) -> tuple[object, ...]:
    """MALLET's alpha is the sum over topics, and it learns no prior unless asked."""
    sizes = ("--num-topics", topics, "--num-iterations", sweeps, "--show-topics-interval", 0)
    priors = ("--alpha", ALPHA * topics, "--beta", BETA, "--random-seed", SEED)
    return ("train-topics", "--input", "train", *sizes, *priors)


class Mallet:
    def __init__(self, folder: Path, train: list[list[str]]) -> None:
        """The folder may have the same texts from an earlier call."""
        found = os.environ.get("MALLET") or shutil.which("mallet")
        if not found:
            raise FileNotFoundError("put mallet on the PATH, or set MALLET to its launcher")
        self.command, self.folder = found, folder
        if not (folder / "train").exists():
            self.read("train", train, "--keep-sequence", "--token-regex", r"\S+", "--preserve-case")

    def run(self, *arguments: object) -> str:
        command = [self.command, *map(str, arguments)]
        return subprocess.run(command, cwd=self.folder, check=True, capture_output=True, text=True).stdout

    def read(self, name: str, texts: list[list[str]], *flags: str) -> None:
        lines = (f"{number} none {' '.join(text)}\n" for number, text in enumerate(texts))
        (self.folder / f"{name}.txt").write_text("".join(lines), "utf-8")
        self.run("import-file", "--input", f"{name}.txt", "--output", name, *flags)

    def watch(self, *arguments: object) -> Generator[tuple[int, float, float]]:
        """Trains, and gives the sweeps, their seconds and the log joint a token after every tenth sweep.
        The times are those at which its lines arrive, since it rounds long sweeps down to whole seconds."""
        (self.folder / "logging").write_text(_LOGGING)
        options = {"JAVA_TOOL_OPTIONS": "-Djava.util.logging.config.file=logging -Duser.language=en"}
        with subprocess.Popen(
            [self.command, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | options,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            process_group=0,
        ) as process:
            try:
                spent, since, line = 0.0, 0.0, ""
                for line in process.stdout or ():
                    now = time.perf_counter()
                    if re.fullmatch(r"\d+m?s\s*", line):
                        spent, since = spent + now - since, now
                    elif scored := re.match(r"<(\d+)> LL/token: (\S+)", line):
                        since = now
                        yield int(scored[1]), spent, float(scored[2])
                    elif line.startswith("total tokens"):
                        since = now
                if process.wait():
                    raise RuntimeError(f"MALLET failed: {line}")
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)  # The launcher's child is the JVM.
