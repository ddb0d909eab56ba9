"""From a script's text to its tree."""

from __future__ import annotations

import re
from functools import cache
from importlib.resources import files
from typing import Any

import lark
from lark.exceptions import UnexpectedCharacters, UnexpectedInput, UnexpectedToken, VisitError
from lark.visitors import Transformer_NonRecursive

from nommc.syntax import limits, tree
from nommc.syntax.diagnostics import Report
from nommc.syntax.layout import Layout, Piece
from nommc.syntax.messages import FORMS
from nommc.syntax.tree import Span

_END = "the end of the line"
_TERMINALS = {
    "$END": _END,
    "NAME": "a name",
    "NUMBER": "a number",
    "STRING": "text in quotes",
    "OPERATOR": "an operator",
    "_IN": "'in'",
    "_WHEN": "'when'",
    "_IF": "'if'",
}
_UNLISTED = ("SIGN", "NOT", "UPDATE", "_INT", "_ELSE")


@cache
def _parser() -> lark.Lark:
    grammar = files("nommc.grammars").joinpath("nomm.lark").read_text(encoding="utf-8")
    return lark.Lark(grammar, parser="lalr", start=list(FORMS))


class _TooDeepError(Exception):
    pass


def _depth(*parts: object) -> int:
    # Later stages recurse over the tree, so its depth is bounded here, where nothing does.
    depth = 1 + max((getattr(part, "depth", 0) for part in parts), default=0)
    if depth > limits.NESTING:
        raise _TooDeepError
    return depth


def _operation(op: str, args: list[Any], *around: tree.Token, is_call: bool = False) -> tree.Operation:
    spans = [part.span for part in (*args, *around)]
    span = Span(min(span.start for span in spans), max(span.end for span in spans))
    return tree.Operation(op, tuple(args), span, _depth(*args), is_call)


class _Builder(Transformer_NonRecursive[lark.Token, Any]):
    """Turns Lark's tree of one statement into ours. A method is named after its rule."""

    _PLAIN = {  # noqa: RUF012
        "data": tree.DataLine,
        "sequences": tree.SequenceLine,
        "ranges": tree.RangeLine,
        "network": tree.NetworkLine,
        "selector": tree.SelectorBlock,
        "per": tree.Applied,
        "applied": tree.Applied,
        "lagged": tree.Lagged,
        "argument": tree.Argument,
    }

    def __init__(self, offset: int) -> None:
        super().__init__()
        self.offset = offset

    def __default__(self, data: str, children: list[Any], meta: object) -> Any:
        return self._PLAIN[data](*children) if data in self._PLAIN else tuple(children)

    def __default_token__(self, token: lark.Token) -> tree.Token:
        start = self.offset + (token.start_pos or 0)
        span = Span(start, start + len(token))
        if token.type == "STRING":
            return tree.String(token[1:-1], span)
        return {"NAME": tree.Name, "NUMBER": tree.Number}.get(token.type, tree.Token)(str(token), span)

    def model(self, children: list[Any]) -> tree.ModelLine:
        return tree.ModelLine(children[1])

    def priors(self, children: list[Any]) -> tree.PriorLine:
        return tree.PriorLine(children[0], children[1], children[2] or ())

    def indexed(self, children: list[Any]) -> tree.Indexed:
        return tree.Indexed(children[0], children[1] or ())

    def number(self, children: list[Any]) -> tree.Number:
        sign, digits = children
        first = sign or digits
        return tree.Number((sign.text if sign else "") + digits.text, Span(first.span.start, digits.span.end))

    def block(self, children: list[Any]) -> tree.Statement:
        return tree.Block(tuple(children), _depth(*children))

    def branch(self, children: list[Any]) -> tree.Branch:
        condition, then, otherwise = children
        return tree.Branch(condition, then, otherwise, _depth(then, otherwise))

    def assignment(self, children: list[Any]) -> tree.Assignment:
        target, sign, value = children
        if sign and sign.text != "=":
            value = _operation(sign.text[0], [target, value])
        return tree.Assignment(target, value)

    def conditional(self, children: list[Any]) -> tree.Operation:
        return _operation("?", children)

    def unary(self, children: list[Any]) -> Any:
        sign, operand = children
        return (
            operand if sign.text == "+" else _operation("!" if sign.text == "!" else "neg", [operand], sign)
        )

    def call(self, children: list[Any]) -> tree.Operation:
        return _operation(children[0].text, children[1:], children[0], is_call=True)

    def chain(self, children: list[Any]) -> Any:
        """Groups `a op b op c` by precedence, from the left. A flat rule keeps the parser quick to build."""
        operands, waiting = [children[0]], list[str]()

        def reduce(level: int) -> None:
            while waiting and tree.PRECEDENCE[waiting[-1]] >= level:
                operands[-2:] = [_operation(waiting.pop(), operands[-2:])]

        for op, operand in zip(children[1::2], children[2::2], strict=True):
            reduce(tree.PRECEDENCE[op.text])
            waiting.append(op.text)
            operands.append(operand)
        reduce(0)
        return operands[0]


def _parses(rule: str, text: str) -> bool:
    try:
        _parser().parse(text, start=rule)
    except UnexpectedInput:
        return False
    return True


def _expected(error: UnexpectedToken) -> str:
    terminals = error.accepts or error.expected
    names = {
        _TERMINALS.get(t) or f"'{_parser().get_terminal(t).pattern.value}'"
        for t in terminals
        if t not in _UNLISTED
    }
    *others, last = sorted(names) or ["'-'"]
    return f"{', '.join(others)} or {last}" if others else last


def _report_syntax(error: UnexpectedInput, piece: Piece, report: Report) -> None:
    form = FORMS[piece.rule]
    start = piece.offset + (error.pos_in_stream or 0)
    if isinstance(error, UnexpectedCharacters):
        report.add(Span(start, start + 1), "character", found=repr(error.char), form=form)
        return
    assert isinstance(error, UnexpectedToken)
    span, found = Span(start, start + len(error.token)), f"'{error.token}'"
    if error.token.type == "$END":
        end = piece.offset + len(piece.text.rstrip())
        span, found = Span(end, end), _END
    report.add(span, "syntax", expected=_expected(error), found=found, form=form)


def _statement(piece: Piece, report: Report) -> Any:
    try:
        return _Builder(piece.offset).transform(_parser().parse(piece.text, start=piece.rule))
    except UnexpectedInput as error:
        _report_syntax(error, piece, report)
    except VisitError as error:
        if not isinstance(error.orig_exc, _TooDeepError):
            raise
        start = piece.offset + len(piece.text) - len(piece.text.lstrip())
        report.add(Span(start, start + 1), "nesting")
    words = re.findall(r"\w+", piece.text)
    report.doubtful.update(words)
    if piece.rule != "network":
        report.unparsed.update(words[:1] if piece.rule == "selector" else words)
    return None


def _check_required(layout: Layout, script: tree.Script, report: Report) -> None:
    rules = {piece.rule for piece in layout.pieces}
    if "model" not in rules:
        report.add(Span(0, 0), "model-missing")
    for line in script.model[1:]:
        report.add(line.name, "model-twice")
    for section in ("sequences", "network"):
        if section not in rules:
            report.add(
                script.headers.get(section, Span(0, 0)), "section-missing", name=section, form=FORMS[section]
            )


def parse(text: str, filename: str = "<script>") -> tuple[tree.Script, Report]:
    """The statements that are well formed, and a report of those that are not."""
    if len(text) > limits.SCRIPT_LENGTH:
        report = Report(text[: limits.SCRIPT_LENGTH], filename)
        report.add(Span(0, 0), "script-long")
        report.raise_mistakes()
    report = Report(re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")), filename)
    layout = Layout(report, _parses)
    layout.read()
    script = tree.Script(" ".join(layout.description), layout.headers)
    for piece in layout.pieces:
        if statement := _statement(piece, report):
            getattr(script, piece.rule).append(statement)
    report.doubtful |= report.unparsed
    _check_required(layout, script, report)
    return script, report
