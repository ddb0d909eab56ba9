"""Random small scripts, valid by construction, each with a corpus small enough to enumerate."""

import itertools
from dataclasses import dataclass, replace
from functools import cache
from random import Random

from enumeration import Case, network_of
from hypothesis import strategies
from structures import STRUCTURES, structures

DOCUMENTS = 3
MOST_STATES = 1300
LEAST_STATES = 32


@dataclass(frozen=True)
class Term:
    """A variable or an index, as a line's input."""

    name: str
    sequence: str
    """One letter an index."""
    range: str


@dataclass(frozen=True)
class Table:
    name: str
    row: tuple[str, ...]
    outcome: Term
    group: int | None


DOCUMENT = Term("m", "m", "M")


class Writer:
    """Adds lines to a script, each reading only what earlier ones made or an earlier position."""

    def __init__(self, random):
        self.random = random
        self.words = "msn" if self.chance(0.25) else "mn"
        self.names = iter("zxyuvbcdefghkpq")
        self.numbers = itertools.count()
        self.sizes = {"K": 2, "L": random.choice([2, 3])}
        self.data, self.variables, self.hidden, self.unread = {}, [], [], []
        self.tables, self.lines, self.selectors, self.ranges, self.priors = [], [], [], [], []

    def chance(self, probability):
        return self.random.random() < probability

    def variable(self, sequence, range_=None):
        term = Term(next(self.names), sequence, range_ or self.random.choice("KKL"))
        self.variables.append(term)
        if term.range in self.sizes:
            self.ranges.append(f"{term.name} : {term.range} = {self.sizes[term.range]}")
        return term

    def observed(self, sequence, kind, range_=None):
        name = f"w{next(self.numbers)}"
        term = Term(name, sequence, range_ or name)
        self.variables.append(term)
        self.data[name] = kind, sequence
        return term

    def offer(self, *terms):
        """Lets later lines read hidden variables that are always emitted."""
        self.hidden += terms
        self.unread += terms

    def visible(self, sequence):
        return [term for term in self.hidden if sequence.startswith(term.sequence)]

    def inputs(self, output):
        """One or two inputs, favouring variables that nothing reads yet."""
        sequence, visible = output.sequence, self.visible(output.sequence)
        pool = 6 * [term for term in visible if term in self.unread] + 2 * visible
        if output.name not in self.data and len(sequence) > 1:
            pool += 4 * [DOCUMENT]
        chosen = list(dict.fromkeys(self.random.sample(pool, min(len(pool), self.random.choice([1, 2, 3])))))[
            :2
        ]
        if len(chosen) < 2 and self.chance(0.15):
            chosen.append(self.observed(self.random.choice(["m", sequence]), "labels"))
        elif len(chosen) < 2 and len(sequence) > 2 and self.chance(0.3):
            chosen.append(Term("s", "ms", "#s"))
        elif self.chance(0.1):
            chosen = []
        return chosen

    def earlier(self, output):
        peers = [
            term for term in self.hidden if term.sequence == output.sequence and term.range in self.sizes
        ]
        source = self.random.choice([output, *peers])
        return replace(source, name=f"{source.name}[{source.sequence[-1]}-1]", range=source.range + "+1")

    def selector(self, a, b):
        name, size = f"k{next(self.numbers)}", b.range
        a, b = a.name, b.name
        bodies = [
            f"{name} = {a} + {b};",
            f"{name} = {a} * {size} + {b};",
            f"{name} = ({a} + {b}) % 2;",
            f"if ({a} == 0) {name} = 0; else {name} = 1 + {b};",
            f"if ({a} > {b} || {b} == 2) {name} = {a} * {b}; else {name} = ({size} - {b}) / 2;",
        ]
        self.selectors.append(f"{name} : {{ {self.random.choice(bodies)} }}.")
        return name

    def write(self, inputs, node, outputs, suffix=""):
        self.unread = [term for term in self.unread if term not in inputs]
        left, right = (", ".join(term.name for term in terms) for terms in (inputs, outputs))
        self.lines.append(f"{left or 1} >> {node} >> {right}{suffix}")

    def draw(self, outputs, suffix="", needs=None, lag=True):
        """A line with a node of its own."""
        first, name = outputs[0], f"t{next(self.numbers)}"
        inputs = self.inputs(first)
        if needs:
            inputs = [needs, *(term for term in inputs[1:] if term != needs)]
        if lag and len(first.sequence) > 1 and self.chance(0.15):
            inputs = [*inputs[:1], self.earlier(first)]
        if len(inputs) == 2 and inputs[1].range in self.sizes and inputs[0] != DOCUMENT and self.chance(0.7):
            self.write(inputs, f"{name}[{self.selector(*inputs)}] | a{name}", outputs, suffix)
        elif inputs == [DOCUMENT] and first.name not in self.data and self.chance(0.15):
            self.data["design"] = "design", "m"
            self.priors.append(f"a{name} = dmr(design)")
            self.write(inputs, f"{name} | a{name}", outputs, suffix)
        else:
            grouped = (
                inputs and inputs[-1].name.isalnum() and inputs[-1].sequence != "ms" and self.chance(0.35)
            )
            group = len(inputs) - 1 if grouped and inputs[-1] != DOCUMENT else None
            self.tables.append(Table(name, tuple(term.range for term in inputs), first, group))
            self.draw_from(self.tables[-1], inputs, outputs, suffix)

    def draw_from(self, table, inputs, outputs, suffix=""):
        group = "" if table.group is None else f"[{inputs[table.group].name}]"
        self.write(inputs, f"{table.name} | a{table.name}{group}", outputs, suffix)

    def share(self, sequence, observed):
        """Draws a new variable from an earlier line's node, if its row can be filled."""
        for table in self.random.sample(self.tables, len(self.tables)):
            terms = [DOCUMENT, *self.visible(sequence)]
            choices = [[term for term in terms if term.range == index] for index in table.row]
            rows = [row for row in itertools.product(*choices) if len(set(row)) == len(row)]
            if rows and (table.outcome.name in self.data) == observed:
                kind = self.data[table.outcome.name][0] if observed else None
                range_ = table.outcome.range
                output = (
                    self.observed(sequence, kind, range_) if observed else self.variable(sequence, range_)
                )
                self.draw_from(table, self.random.choice(rows), [output])
                return output
        return None

    def plain(self, sequence):
        output = self.variable(sequence)
        self.draw([output])
        self.offer(output)

    def pair(self, sequence):
        outputs = [self.variable(sequence, "K"), self.variable(sequence, "K")]
        self.draw(outputs)
        self.offer(*outputs)

    def shared(self, sequence):
        output = self.share(sequence, observed=False)
        self.offer(output) if output else self.plain(sequence)

    def member(self, sequence):
        kind = self.random.choice(["set", "set", "links"])
        self.data[kind + "0"] = kind, "m"
        output = self.variable(sequence, "A" if kind == "set" else "M")
        if kind == "set" and self.chance(0.6):
            self.write([DOCUMENT], "set0", [output])
        else:
            others = [term for term in self.visible(sequence) if self.chance(0.4)][:1]
            self.write([DOCUMENT, *others], f"t{next(self.numbers)}", [output], f" in {kind}0")
        self.offer(output)
        if kind == "set" and self.chance(0.25):
            size = f"G{next(self.numbers)}"
            persona = self.variable(sequence, size)
            self.ranges.append(f"{persona.name} : {size}[{output.name}] = per(2)")
            self.write([output], f"t{next(self.numbers)}", [persona])
            self.offer(persona)

    def sources(self):
        """The variables of which a document's shares can be taken."""
        return [term for term in self.hidden if term.sequence == self.words and term.range in self.sizes]

    def empirical(self, _):
        if not self.sources():
            return self.plain(self.words)
        source = self.random.choice(self.sources())
        output = self.variable(self.random.choice(["mj", "mj", "m"]), source.range)
        self.write([DOCUMENT], f"empirical({source.name})", [output])
        # Words that read it would make the source depend on itself.
        self.draw([self.observed(output.sequence, "labels")], needs=output)

    def switch(self, output):
        """Emits a variable by two lines. The second may read a variable that only its case emits."""
        visible = [term for term in self.visible(output.sequence) if term.range in self.sizes]
        if not visible:
            return self.draw([output])
        switch = self.random.choice(visible)
        self.unread = [term for term in self.unread if term != switch]
        tests = self.random.choice([("== 0", "!= 0"), ("< 1", ">= 1"), ("> 0", "== 0")])
        first, second = (f" when {switch.name} {test}" for test in tests)
        extra = None
        if switch.sequence == output.sequence and self.chance(0.6):
            extra = self.variable(output.sequence)
            self.draw([extra], second, lag=False)
        self.draw([output], first)
        self.draw([output], second, needs=extra)

    def switched(self, sequence):
        output = self.variable(sequence)
        self.switch(output)
        self.offer(output)

    def emit(self, sequence, needs=None):
        """Adds an observed output."""
        if needs and self.chance(0.4) and self.share(sequence, observed=True):
            return
        if needs and self.chance(0.15):
            self.write([needs], f"t{next(self.numbers)}", [self.observed(sequence, "real")])
            return
        output = self.observed(sequence, "words" if sequence == self.words else "labels")
        if not needs and self.chance(0.3):
            self.switch(output)
        elif self.chance(0.1):
            self.draw([output, self.observed(sequence, self.data[output.name][0], output.range)], needs=needs)
        else:
            self.draw([output], needs=needs)

    def script(self):
        steps = [self.plain] * 3 + [self.member, self.shared] * 2 + [self.pair, self.empirical, self.switched]
        places = [self.words] * 7 + ["m", "mj", self.words[:-1], self.words[:-1]]
        for _ in range(self.random.choice([1, 2, 2, 3, 3])):
            self.random.choice(steps)(self.random.choice(places))
        self.emit(self.words)
        for term in list(self.unread):
            if term in self.unread and self.chance(0.8):
                self.emit("mj" if term.sequence == "mj" else self.words, needs=term)
        if self.sources() and self.chance(0.12):
            response = self.observed("m", self.random.choice(["real", "labels"]))
            self.lines.append(f"mean({self.random.choice(self.sources()).name}) >> eta >> {response.name}")
        if any(term.sequence == "mj" for term in self.variables) and all(
            s != "mj" for _, s in self.data.values()
        ):
            self.draw([self.observed("mj", "labels")])
        return self.text()

    def text(self):
        sequences = {}
        for term in self.variables:
            sequences.setdefault(term.sequence, []).append(term.name)
        columns = {name: '"~ design"' if kind == "design" else name for name, (kind, _) in self.data.items()}
        sections = {
            "data": [f"{name} : {kind}({columns[name]})" for name, (kind, _) in self.data.items()],
            "sequences": [
                f"{', '.join(names)} : {', '.join(indices)}" for indices, names in sequences.items()
            ],
            "ranges": self.ranges,
            "priors": self.priors,
            "network": self.lines + self.selectors,
        }
        body = [f"{title}:\n  " + "\n  ".join(lines) for title, lines in sections.items() if lines]
        return "\n".join(["model = Random", *body, ""])

    def corpus(self, lengths):
        """Data with these numbers of words in the documents, and fewer tags."""
        shapes = {"mn": lengths, "mj": [max(length - 1, 0) for length in lengths[::-1]]}
        shapes["mj"][0] = 1
        shapes["msn"] = [[n for n in (length - length // 2, length // 2) if n] for length in lengths]
        ids = [f"d{m}" for m in range(DOCUMENTS)]
        columns = {"id": ids}
        for name, (kind, sequence) in self.data.items():
            if kind == "set":
                columns[name] = [{"p": 3, "q": 1}, {"p": 1}, {"p": 1, "r": 2}]
            elif kind == "links":
                columns[name] = [ids[1:], ids[2:], ids[:2]]
            else:
                cells = [0.2, 0.9, 1.3] if kind in ("real", "design") else "ab" if kind == "labels" else "aab"
                values = itertools.cycle(self.random.sample(cells, len(cells)))
                shape = [len(s) for s in shapes["msn"]] if sequence == "ms" else shapes.get(sequence)
                columns[name] = [fill(part, values) for part in shape or [None] * DOCUMENTS]
        return columns


def fill(shape, values):
    """One value, a list of a given length, or a list of such lists."""
    if shape is None:
        return next(values)
    return [fill(part, values) for part in ([None] * shape if isinstance(shape, int) else shape)]


def draw_case(random, wanted=None):
    """A random script with as many words as can be enumerated. It has any structure that is wanted."""
    while True:
        writer = Writer(random)
        script = writer.script()
        if wanted and wanted not in structures(network_of(script)):
            continue
        for lengths in ([4, 2, 2], [3, 2, 2], [3, 2, 1], [3, 0, 2], [2, 1, 1], [2, 0, 1]):
            case = Case(script, writer.corpus(lengths), vectors=writer.chance(0.3))
            states = sum(1 for _ in itertools.islice(case.oracle.candidates(), MOST_STATES + 1))
            if LEAST_STATES <= states <= MOST_STATES:
                return case


@cache
def numbered_case(number):
    """Consecutive numbers take the structures in turn, so that any run of enough of them covers all."""
    return draw_case(Random(number), list(STRUCTURES)[number % len(STRUCTURES)])


# Drawing retries until a script is small enough, which Hypothesis's own simplest choices might never allow.
cases = strategies.randoms(use_true_random=True).map(draw_case)
