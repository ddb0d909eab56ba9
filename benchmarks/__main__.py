"""Run nommc and its peers side by side, and print Markdown tables."""

from __future__ import annotations

import argparse
import os
import platform
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from benchmarks import (
    cluster,
    corpora,
    display,
    evaluation,
    exporting,
    lda,
    processes,
    regression,
    sweeps,
    targets,
)
from benchmarks.around import around
from benchmarks.curves import curves
from benchmarks.cycles import cycles
from benchmarks.harness import ALPHA, BETA, Settings
from benchmarks.library import library
from nommc.runtime.build import compiler, simd_level


def reading(settings: Settings) -> None:
    millions = ["1"] if settings.quick else ["10", "100"]
    command = [sys.executable, "-m", "benchmarks.reading", str(settings.data), "--millions", *millions]
    subprocess.run(command, check=True)


CASES: dict[str, Callable[[Settings], None]] = {
    "lda": lda.lda,
    "avx2": lda.avx2,
    "cores": lda.cores,
    "sweeps": sweeps.sweeps,
    "threads": sweeps.threads,
    "plain": sweeps.plain,
    "cycles": cycles,
    "around": around,
    "memory": processes.memory,
    "csv": processes.csv,
    "huge": processes.huge,
    "dmr": targets.dmr,
    "dmr-features": regression.dmr_features,
    "ctm": regression.ctm,
    "startup": targets.startup,
    "curves": curves,
    "library": library,
    "reading": reading,
    "saving": targets.saving,
    "export": exporting.export,
    "imports": display.imports,
    "report": display.report,
    "cluster": cluster.speed,
    "cluster-memory": cluster.memory,
    "heldout": evaluation.heldout,
    "inference": evaluation.inference,
    "coherence": evaluation.coherence,
}


def _machine() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    cpu = next((line.split(": ")[1] for line in lines if line.startswith("model name")), platform.machine())
    cc = subprocess.run([*compiler(), "--version"], capture_output=True, text=True).stdout.split("\n")[0]
    versions = ", ".join(f"{name} {version(name)}" for name in ("nommc", "tomotopy", "topica"))
    return f"{cpu}, {os.cpu_count()} cores, {simd_level()}; {cc}; {versions}."


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help=f"a folder with {', '.join(corpora.FILES)}")
    add("cases", nargs="*", help=f"any of {', '.join(CASES)} (default: all); lda:nips:20,100 picks rows")
    add("--ours-only", action="store_true", help="take the peers' results from the last run that had them")
    add("--level-sweeps", type=int, metavar="N", help="sweeps that set LDA's level (default 50; IMDB 30)")
    add("--curve-sweeps", type=int, default=40, metavar="N", help="sweeps of the plain sampler (default 40)")
    add(
        "--output", type=Path, default=Path("build"), help="for plots and the peers' results (default: build)"
    )
    add("--quick", action="store_true", help="check that everything runs; the figures mean nothing")
    args = parser.parse_intermixed_args()
    if unknown := [case for case in args.cases if case.split(":")[0] not in CASES]:
        parser.error(f"no case {unknown[0]!r}; the cases are {', '.join(CASES)}")
    if not args.data.is_dir():
        parser.error(f"{args.data} is not a folder")
    settings = Settings(
        args.data, args.output, args.curve_sweeps, args.quick, args.ours_only, args.level_sweeps
    )
    print(f"# Benchmarks\n\n{_machine()} Unless stated, alpha is {ALPHA} and beta {BETA}.", flush=True)
    failed = []
    for case in args.cases or CASES:
        start, (name, *rows) = time.perf_counter(), case.split(":")
        try:
            CASES[name](replace(settings, rows=tuple(rows)))
        except Exception:  # One case must not cost the others their minutes.
            traceback.print_exc()
            failed.append(case)
        print(f"[{case} took {time.perf_counter() - start:.0f} s]", file=sys.stderr)
    if failed:
        sys.exit(f"These cases failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
