"""What `nommc fit lda` does, as a user of tomotopy would script it. It imports nothing of nommc's."""

from __future__ import annotations

import argparse
import csv
import lzma
import re
from collections.abc import Iterator
from pathlib import Path

import tomotopy


def _raw_texts(path: Path, stop_words: set[str]) -> Iterator[list[str]]:
    csv.field_size_limit(1 << 30)
    word = re.compile(r"[^\W\d_]+(?:'[^\W\d_]+)*")
    with path.open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            yield [token for token in word.findall(row["text"].lower()) if token not in stop_words]


def _counts(path: Path, terms: list[str]) -> Iterator[list[str]]:
    with lzma.open(path, "rt") as file:
        for line in file:
            pairs = (pair.split(":") for pair in line.split()[1:])
            yield [terms[int(term)] for term, count in pairs for _ in range(int(count))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a CSV file with a column `text`, or LDA-C counts")
    parser.add_argument("words", type=Path, help="its stop words, or the counts' terms")
    for name in ("topics", "sweeps", "threads", "learn_every"):
        parser.add_argument(name, type=int)
    parser.add_argument("--output")
    args = parser.parse_args()
    words, raw = args.words.read_text("utf-8").split("\n"), args.data.suffix == ".csv"
    model = tomotopy.LDAModel(k=args.topics, alpha=0.1, eta=0.01, min_cf=3 * raw, seed=1)
    for text in filter(None, _raw_texts(args.data, set(words)) if raw else _counts(args.data, words)):
        model.add_doc(text)
    model.optim_interval = args.learn_every
    model.train(args.sweeps, workers=args.threads, callback_interval=0)
    if args.output:
        model.save(args.output)
    for topic in range(model.k):
        print(topic, *(word for word, _ in model.get_topic_words(topic)))
    print(model.num_words)


if __name__ == "__main__":
    main()
