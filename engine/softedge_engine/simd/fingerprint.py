"""A digest of all the source that a module's compiled code can depend on."""

import ast
import hashlib
from collections.abc import Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@cache
def fingerprint(source: Path, package: Path) -> str:
    """Of `source` and every file of `package` that it imports, directly or through others."""
    found, waiting = set(), {source}
    while waiting:
        found |= waiting
        waiting = {path for importer in waiting for path in _imported_files(importer, package)} - found
    return digest("".join(sorted(digest(_text(path)) for path in found)))


@cache
def _text(source: Path) -> str:
    return source.read_text(encoding="utf-8")


@cache
def _imported_files(source: Path, package: Path) -> list[Path]:
    """A name may be a module, a package, or a package whose stub lists what it loads lazily."""
    home = ".".join(source.parent.relative_to(package.parent).parts) if source.is_relative_to(package) else ""
    names = (name.split(".") for name in _imported_names(ast.parse(_text(source)), home))
    stems = [package.joinpath(*rest) for top, *rest in names if top == package.name]
    files = ((stem.with_suffix(".py"), stem / "__init__.py", stem / "__init__.pyi") for stem in stems)
    return [path for paths in files for path in paths if path.is_file()]


def _imported_names(node: ast.AST, home: str) -> Iterator[str]:
    """Imports inside functions are left out: a kernel sees only its module's globals."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        module = resolve_name("." * node.level + (node.module or ""), home)
        yield module
        yield from (f"{module}.{alias.name}" for alias in node.names)
    elif not isinstance(node, ast.FunctionDef | ast.expr):
        for child in ast.iter_child_nodes(node):
            yield from _imported_names(child, home)
