"""A solution as source that runs by itself: the function, with the helpers and imports that it needs."""

import ast
import inspect
import re
import sys

from qlab.exercises.kinds import Exercise, Implement


def defined_names(statement: ast.stmt) -> set[str]:
    """The names that a top-level statement binds or fills in."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {(alias.asname or alias.name).partition(".")[0] for alias in statement.names}
    if isinstance(statement, ast.Expr):
        return set()
    targets = statement.targets if isinstance(statement, ast.Assign) else [statement]
    stored = [node for target in targets for node in ast.walk(target) if _is_stored(node)]
    return {re.split(r"\W", ast.unparse(node))[0] for node in stored} - {""}


def _is_stored(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)


def used_names(node: ast.AST) -> set[str]:
    """The names that code reads from outside itself."""
    names = [name for name in ast.walk(node) if isinstance(name, ast.Name)]
    used = {name.id for name in names if not _is_stored(name)}
    if isinstance(node, ast.FunctionDef):
        used -= {name.id for name in names if _is_stored(name)} | {item.arg for item in node.args.args}
    return used


def statement_source(source: str, statement: ast.stmt) -> str:
    """A statement as it was written, with its decorators and comments."""
    first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", [])])
    return "\n".join(source.splitlines()[first - 1 : statement.end_lineno])


def needed_source(source: str, names: set[str]) -> str:
    """The top-level statements of `source` that `names` depend on, in their order."""
    statements, names = ast.parse(source).body, set(names)
    needed: list[ast.stmt] = []
    while more := [item for item in statements if item not in needed and defined_names(item) & names]:
        needed += more
        names.update(*map(used_names, more))
    imports, rest = [], []
    for statement in sorted(needed, key=statements.index):
        if isinstance(statement, ast.Import | ast.ImportFrom):
            statement.names = [a for a in statement.names if (a.asname or a.name).partition(".")[0] in names]
            imports.append(ast.unparse(statement))
        else:
            rest.append(statement_source(source, statement))
    return "\n\n\n".join(["\n".join(imports), *rest]).strip()


def without_annotations(source: str) -> str:
    """The same source with plain signatures, as the notebooks have them."""
    lines = source.encode().split(b"\n")  # ast counts columns in bytes
    nodes = list(ast.walk(ast.parse(source)))
    notes = [node.annotation for node in nodes if isinstance(node, ast.arg)]
    notes += [node.returns for node in nodes if isinstance(node, ast.FunctionDef)]
    for note in sorted(filter(None, notes), key=lambda note: -note.col_offset):
        if note.lineno == note.end_lineno:
            line = lines[note.lineno - 1]
            before, after = line[: note.col_offset], line[note.end_col_offset :]
            lines[note.lineno - 1] = re.sub(rb"\s*(:|->)\s*$", b"", before) + re.sub(rb"^ = ", b"=", after)
    return b"\n".join(lines).decode()


def solution_source(exercise: Exercise, name: str | None = None) -> str:
    """Source that binds the solution to `name`: by default a function's own name, or `answer`."""
    answer = exercise.answer
    if not callable(answer):
        literal = sorted(answer) if isinstance(answer, set | frozenset) else answer
        return f"{name or 'answer'} = {literal!r}"
    own = answer.__name__
    source = needed_source(without_annotations(inspect.getsource(sys.modules[answer.__module__])), {own})
    if not isinstance(exercise, Implement):
        return f"{source}\n\n\n{name or 'answer'} = {own}()"
    return source if name in (None, own) else f"{source}\n\n\n{name} = {own}"
