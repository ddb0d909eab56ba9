"""The `fit` command."""

from __future__ import annotations

import argparse
import itertools
import os
import shlex
import signal
import zipfile
from typing import TYPE_CHECKING, Any

import nommc
from nommc.cli.arguments import (
    Parser,
    UsageError,
    add_sampler,
    at_least,
    check_output,
    given,
    is_size,
    parse_sizes,
    same_file,
)
from nommc.cli.priors import add_priors, parse_priors, prior_files
from nommc.cli.reading import add_reading_flags, reading_options, vocabulary
from nommc.cli.results import add_term_count, show_topics
from nommc.cli.scheduler import add_scheduler, connected
from nommc.cli.terminal import note
from nommc.runtime import shards
from nommc.runtime.memory import release

if TYPE_CHECKING:
    from nommc.fit import Fit

DEFAULT_SWEEPS = 1000


def declare_fit(parser: Parser) -> None:
    parser.usage = "%(prog)s MODEL DATA [SIZE=N ...] [options]\n       %(prog)s --resume FIT [options]"
    add = parser.add_argument
    add("words", nargs="*", metavar="MODEL DATA SIZE=N", help="a name or script; a file or folder; K=50")
    add("-o", "--output", metavar="FIT", help="save the fit to this file")
    add("--sweeps", type=at_least(0), metavar="N", help=f"sweeps in total (default {DEFAULT_SWEEPS})")
    add("--seed", type=at_least(0), metavar="N", help="drawn and saved if omitted")
    add_priors(parser)
    add("--no-learn", action="store_true", help="hold all hyperparameters still")
    add("--formula", help="the design, such as '~ party + bs(year, df=5)'")
    add("--vocabulary", metavar="FILE", help="use the terms of a saved fit, or of a file with one a line")
    add("--threads", type=at_least(1), metavar="N", help="changes the speed, never the result")
    add("--groups", type=at_least(1), metavar="N", help="document and word groups")
    add_scheduler(parser, "sample on this Dask cluster")
    add_sampler(parser)
    add("--checkpoint", metavar="FIT", help="save here while sampling (default: the output)")
    add("--checkpoint-every", type=at_least(0), metavar="SECONDS", help="default: 60")
    add("--resume", nargs="?", const="", metavar="FIT", help="continue this fit, or this command's own")
    add("--start", metavar="STATE", help="begin at a MALLET state; DATA then gives only the other columns")
    add("--icm", action="store_true", help="finish with iterated conditional modes")
    add("--icm-passes", type=at_least(1), metavar="N", help="as --icm, with at most this many passes")
    add("-q", "--quiet", action="store_true", help="print no notices and no progress")
    add_term_count(parser)
    add_reading_flags(parser)


def fit(args: argparse.Namespace) -> None:
    with connected(args) as client:
        _fit(args, client)


def _fit(args: argparse.Namespace, client: Any) -> None:
    sources, sizes = _sort_words(args)
    saved = _fit_to_resume(args) if args.resume is not None else None
    if not sources and not saved:
        raise UsageError("give a model and data, as in `nommc fit lda papers.csv`, or a fit to --resume")
    output = args.output or (args.resume if saved and not args.checkpoint else None) or None
    if "-" in (output, args.checkpoint):
        raise UsageError("a fit is saved to a file, and cannot go to standard output")
    spare = _spare_for(output, saved)
    checkpoint = args.checkpoint or spare or output
    sharded = _is_sharded(args, sources, saved)
    for path in dict.fromkeys([output, checkpoint]):
        check_output(
            path, *sources, args.start, *prior_files(args.prior), *_word_lists(args), sharded=sharded
        )

    if saved:
        chain = nommc.load(saved, threads=args.threads, client=client)
        _check_unchanged(chain, args, sources, sizes)
        total = _total_on_resuming(chain, args)
        notices = [
            f"Resuming {saved} at sweep {chain.sweeps:,} of {total:,}, with its own data and settings."
        ]
    else:
        model = nommc.compile(sources[0])
        chain = model.fit(
            sources[1],
            sweeps=0,
            progress=False,
            threads=args.threads,
            client=client,
            **_settings(args),
            **sizes,
        )
        total = DEFAULT_SWEEPS if args.sweeps is None else args.sweeps
        notices = [*chain.notices, *([] if args.seed is not None else [f"The seed is {chain.seed}."])]
        if args.resume is not None:
            notices.insert(0, "Nothing was saved yet, so the fit starts afresh.")
    if not args.quiet:
        note("\n".join(notices))

    chain.checkpoint = checkpoint  # Only now, so that every checkpoint knows the sweeps that were asked for.
    if args.checkpoint_every is not None:
        chain.checkpoint_every = args.checkpoint_every
    _sample(chain, total, args, [checkpoint, None if spare else output])
    release()
    if final := output or checkpoint:
        _save(chain, [final])
    if spare and checkpoint == spare:
        shards.remove_fit(spare)
    show_topics(chain, args.terms)


def _is_sharded(args: argparse.Namespace, sources: list[str], saved: str | None) -> bool:
    """Whether the tokens stay on a cluster, so that the fit is saved as a folder."""
    if args.scheduler is None:
        return False
    from nommc.cluster.reading import partitions

    sharded = shards.is_sharded(saved) if saved else bool(partitions(sources[1], args.format))
    if sharded and (args.icm or args.icm_passes):
        raise UsageError(
            "--icm needs every token on one machine; run it on the saved fit, without --scheduler"
        )
    return sharded


def _sort_words(args: argparse.Namespace) -> tuple[list[str], dict[str, Any]]:
    """The model and the data, if they are given, and the sizes."""
    words = list(args.words)
    if args.start and sum(not is_size(word) for word in words) == 1:
        words.append(args.start)  # the state is the data
    # The value of --resume is optional, so it may have taken a word that was not meant for it.
    if args.resume and (is_size(args.resume) or sum(not is_size(word) for word in words) == 1):
        words.insert(len(words) if _names_model(words) else 0, args.resume)
        args.resume = ""
    sources = [word for word in words if not is_size(word)]
    if args.resume == "" and len(sources) == 1:
        args.resume = sources.pop()
    if len(sources) not in (0, 2):
        raise UsageError(f"expected a model and one file or folder of data, not: {shlex.join(sources)}")
    return sources, parse_sizes(filter(is_size, words))


def _names_model(words: list[str]) -> bool:
    return any(word in nommc.shipped() or word.endswith(".nomm") for word in words)


def _word_lists(args: argparse.Namespace) -> list[str]:
    """What may name a file of words. A fit that lends its vocabulary may be replaced by the new fit."""
    files = [value for value in reading_options(args).values() if isinstance(value, str)]
    return files + ([args.vocabulary] if args.vocabulary and not zipfile.is_zipfile(args.vocabulary) else [])


def _settings(args: argparse.Namespace) -> dict[str, Any]:
    """The arguments that define a chain, and so are saved with it."""
    return reading_options(args) | given(
        start=args.start,
        seed=args.seed,
        priors=parse_priors(args.prior) or None,
        learn=False if args.no_learn else None,
        formula=args.formula,
        vocabulary=vocabulary(args.vocabulary) if args.vocabulary else None,
        groups=args.groups,
        sampler=args.sampler,
    )


def _has_content(path: str | None) -> bool:
    return path is not None and (
        shards.is_sharded(path) or (os.path.isfile(path) and os.path.getsize(path) > 0)
    )


def _spare_name(output: str) -> str:
    stem, suffix = os.path.splitext(output.rstrip(os.sep))
    return f"{stem}.unfinished{suffix}"


def _spare_for(output: str | None, saved: str | None) -> str | None:
    """Where unfinished work goes while the output still holds an earlier fit."""
    if output is None or not _has_content(output) or (saved and same_file(output, saved)):
        return None
    return _spare_name(output)


def _fit_to_resume(args: argparse.Namespace) -> str | None:
    if args.resume:
        return str(args.resume)
    if not args.checkpoint and not args.output:
        raise UsageError("--resume needs a saved fit: name it, or repeat the command's -o or --checkpoint")
    places = [args.checkpoint] if args.checkpoint else [_spare_name(args.output), args.output]
    return next(filter(_has_content, places), None)


def _check_unchanged(chain: Fit, args: argparse.Namespace, sources: list[str], sizes: dict[str, int]) -> None:
    changed = [name for name, size in sizes.items() if chain.sizes.get(name) != size]
    if args.seed not in (None, chain.seed):
        changed.append("seed")
    if not sources:
        changed += [name for name in _settings(args) if name != "seed"]
    elif nommc.compile(sources[0]).script != chain.model.script:
        changed.append("model")
    if changed:
        raise UsageError(
            f"a resumed fit keeps its saved settings, and these cannot be changed: {', '.join(changed)}. "
            "Leave out --resume to start afresh."
        )


def _total_on_resuming(chain: Fit, args: argparse.Namespace) -> int:
    if args.sweeps is None:
        return chain.target
    if args.sweeps < chain.sweeps:
        raise UsageError(f"--sweeps is the total, and the fit has done {chain.sweeps} already")
    return int(args.sweeps)


def _sample(chain: Fit, total: int, args: argparse.Namespace, rescue: list[str | None]) -> None:
    try:
        chain.sweep(total - chain.sweeps, progress=not args.quiet)
        if args.icm or args.icm_passes:
            chain.icm(**given(passes=args.icm_passes))
    except KeyboardInterrupt:
        paths = [path for path in dict.fromkeys(rescue) if path] or [_unused_name()]
        _save(chain, paths)
        command = ["nommc", "fit", "--resume", paths[-1]]
        if args.output and args.output != paths[-1]:
            command += ["-o", args.output]
        if args.scheduler:
            command += ["--scheduler", args.scheduler]
        note(f"Stopped after sweep {chain.sweeps:,} and saved. To continue: {shlex.join(command)}")
        raise


def _save(chain: Fit, paths: list[str]) -> None:
    """An impatient second Ctrl-C must not cost the work of hours."""
    previous = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        for path in paths:
            chain.save(path)
    finally:
        signal.signal(signal.SIGINT, previous)


def _unused_name() -> str:
    names = (f"interrupted{f'-{count}' if count > 1 else ''}.nommc" for count in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))
