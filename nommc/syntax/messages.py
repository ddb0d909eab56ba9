"""The catalogue of everything that the front end can say about a script or its sizes."""

from nommc.syntax import limits

_LONGEST_FIELD = 200

FORMS = {
    "model": "model = Name",
    "data": "w : words(text)",
    "sequences": "w, z : m, n",
    "ranges": "z : K = 20",
    "priors": "alpha = dirichlet(0.1, learn = vector)",
    "network": "m >> theta | alpha >> z",
    "selector": "k : { if (x == 0) k = 0; else k = 1 + y; }.",
}

MESSAGES = {
    "nearest": "Did you mean '{name}'?",
    "choices": "Choose from: {names}.",
    "more": f"Stopped after {limits.MISTAKES} mistakes.",
    "unknown": "'{name}' is not {what}. {hint}",
    # Layout and syntax
    "script-long": f"the script is longer than the limit of {limits.SCRIPT_LENGTH:,} characters.",
    "syntax": "expected {expected}, but found {found}. The form is: {form}",
    "character": "the character {found} has no meaning here. The form is: {form}",
    "no-section": "this line is in no section. Put a header such as 'network:' above it.",
    "section-twice": "the script already has a section '{name}'.",
    "section-missing": "the script has no '{name}:' section, with lines such as: {form}",
    "model-missing": "the script has no line 'model = Name'.",
    "model-twice": "the model already has a name.",
    "comment-open": "this comment is never closed with '*/'.",
    "nesting": f"this is nested deeper than the limit of {limits.NESTING} levels.",
    "integer": "expected a whole number from {low} to {high:,}, but found {name}.",
    "octal": "write {name} without the leading zero, which means octal in C and Java.",
    # Names, data and sequences
    "name-form": "'{name}' cannot be a name: use ASCII letters, digits and '_', and start with a letter.",
    "name-long": f"this name is longer than the limit of {limits.NAME_LENGTH} characters.",
    "name-taken": "'{name}' is already {first}, so it cannot be {second} too.",
    "twice": "'{name}' is already listed in {where}.",
    "too-many": "the limit is {limit} {what}.",
    "formula-missing": 'a design needs a formula in quotes, as in design("~ year").',
    "column-empty": "the column's name is empty.",
    "not-listed": "'{name}' is observed {kind}, so it must be listed in 'sequences'. {hint}",
    "listed": "'{name}' is a {kind}, which belongs to the whole document. Remove it from 'sequences'.",
    "first-index": "a sequence starts with the document 'm', as in 'm, {name}'.",
    "words-on-m": "a document has many words, so '{name}' needs a sequence below m, such as 'm, n'.",
    "no-length": "nothing gives the length of the sequence '{sequence}'. Declare a variable on or below it "
    "in 'data', as in 'w : words(text)'.",
    "no-hidden": "the model has no hidden variable, so there is nothing to sample.",
    "not-emitted": "no node emits the hidden variable '{name}'. Add one, or declare it in 'data'.",
    "real-not-emitted": "no node emits the real variable '{name}', and nothing can read one.",
    "unused": "no {user} uses the {what} '{name}'. {hint}",
    # Ranges
    "size-case": "a size's name starts with a capital letter, as in '{upper}'.",
    "size-documents": "'M' is the number of documents, which only links range over. Choose another name.",
    "size-clash": "the size of '{name}' would be '{size}', which is already {first}. Name it in 'ranges'.",
    "size-twice": "'{item}' already has the size {size}, so it cannot have '{name}' too.",
    "size-defaults": "'{name}' already has another default.",
    "size-from-data": "'{name}' counts the labels in the data, so it cannot have a default.",
    "no-range": "'{name}' is a {kind} item, which has no range.",
    "range-clash": "{first} and {second} must have one range, because {why}, but {clash}.",
    "per-form": "a size for each member of a set is written 'G[x] = per(20)'.",
    "per-index": "'{name}' must be a hidden variable drawn from a set, for per() to count its documents.",
    "per-node": "variables of the size '{size}' must all come from one Dirichlet node whose row is '{by}'.",
    # Priors
    "arguments": "too many arguments: {family} takes {names}.",
    "argument-order": "an argument without a name cannot follow a named one.",
    "setting": "{setting} must be a number from {low:g} to {high:g}, but is {name}.",
    "design-missing": "{name} needs a design from 'data', as in {name}(f).",
    "family": "the prior '{name}' is {family}, but this node needs {wanted}.",
    "prior-shared": "'{name}' is also the prior of '{other}', whose {what} differ.",
    "prior-regression": "'{name}' holds the coefficients of '{other}'. Give each regression its own prior.",
    "prior-none": "{what} has no parameters to learn, so it takes no prior.",
    "dmr-row": "the prior '{name}' differs by document, so the row of every line must include m.",
    "no-groups": "a {family} prior cannot have groups.",
    "group": "the group '{name}' is not a function of the row. It can be one of the row's indices, an "
    "observed variable of the document if the row has m, or something that the row's selector determines.",
    # Lines
    "input-number": "the only number that can be an input is a lone 1, for a node with one row.",
    "misplaced": "'{name}' cannot stand here. mean(z) is a regression's only input, and empirical(z) a node.",
    "not-above": "'{name}' is on the sequence '{own}', so it has no single value for '{output}' on "
    "'{sequence}'. Inputs and conditions come from the output's sequence or above it.",
    "real-read": "'{name}' is a real number, so it cannot be an input, a group or part of an expression.",
    "not-input": "the row reads '{name}', which is not an input of this line.",
    "lag-form": "an earlier value is written '{name}[{index}-1]'.",
    "lag-sequence": "an earlier value must come from the output's own sequence, and that must be below m.",
    "lag-set": "'{name}' is drawn from a set, so its earlier values cannot be an input.",
    "row-m": "{what} has one row a document, so its only input is m.",
    "hidden-only": "'{name}' is observed, but only a hidden variable can be drawn from a set.",
    "in-node": "'in' restricts a learned node with discrete outputs, and this is not one.",
    "in-row": "'in {name}' differs by document, so the row of every line must include m.",
    "sets-differ": "'{name}' is drawn from the set '{set}' on one line, so it must be on every line.",
    "over": "{what} reads a hidden variable on a sequence below m that is not drawn from a set, and "
    "'{name}' is not one.",
    "real-output": "'{name}' is a real number, which only a normal node or a regression can emit.",
    "response": "a {family} regression emits {wanted}, and '{name}' is not that.",
    "regression-form": "a regression is one line with one output, and no row or condition.",
    "response-read": "'{name}' is the response of a regression, so nothing can read it.",
    "node-differs": "the lines of the node '{name}' must agree on {what}.",
    "cycle": "'{name}' depends on itself: {path}.",
    # Selectors and conditions
    "assign": "a selector cannot assign to '{name}', which is {what}.",
    "unassigned": "'{name}' has no value on some path to here.",
    "selector-unassigned": "some path does not assign '{name}'. Add an 'else' or a first value.",
    "call": "{name} takes {count}.",
    "expression-large": f"written out, this expression passes the limit of {limits.TERMS:,} terms or "
    f"{limits.NESTING} levels.",
    # What depends on the sizes
    "negative": "the selector '{name}' is negative{case}.",
    "zero-divisor": "{what} divides by zero{case}.",
    "overflow": "{what} does not fit in a 32-bit integer{case}.",
    "overlap": "more than one line emits '{name}'{case}.",
    "gap": "no line emits '{name}'{case}, but {why}.",
    "read-unemitted": "'{name}' is read{case}, but no line emits it then.",
    "group-varies": "the group '{name}' is not a function of the row: where '{selector}' is {row}, it can be "
    "{first} or {second}.",
    "intricate": "{what} has too many cases to check at these sizes. Simplify it, or use smaller sizes.",
    "size-unknown": "the model has no size '{name}'. {hint}",
    "size-given": "the size '{name}' comes from the data and cannot be given.",
    "size-value": f"the size {{name}} must be a whole number from 1 to {limits.SIZE:,}, but is {{value}}.",
    "size-missing": "the size {name} has no value. Give one, as in {name}=10, or a default in 'ranges'.",
}


def message(key: str, /, **fields: object) -> str:
    short = {
        name: value[:_LONGEST_FIELD] + "..."
        if isinstance(value, str) and len(value) > _LONGEST_FIELD
        else value
        for name, value in fields.items()
    }
    return MESSAGES[key].format(**short).rstrip()
