"""Holds the public API against the listings in `api/`, or rewrites them if MOLKERN_UPDATE_API=1.

    api.py rust target/doc     # after `cargo doc -p molkern --all-features`
    api.py python              # with the package and its optional dependencies installed

A line that leaves a listing breaks someone's program. The program's own listing is held by one of its tests.
Another version of rustdoc may word the same item differently.
"""

import dataclasses
import difflib
import html
import importlib
import inspect
import os
import pkgutil
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

LISTINGS = Path(__file__).resolve().parent.parent / "api"
# The compiler has other automatic traits, which come and go with its versions.
AUTOMATIC_TRAITS = re.compile(r" (Send|Sync) for ")


def plain(markup: str) -> str:
    """One line of the text in some of rustdoc's HTML, however it was wrapped."""
    markup = re.sub(r'<summary.*?</summary>|<a href="#" class="tooltip".*?</a>', "", markup, flags=re.DOTALL)
    text = " ".join(html.unescape(re.sub(r"<[^>]*>", "", re.sub(r"</?div[^>]*>", " ", markup))).split())
    return re.sub(r",? ?\)", ")", text.replace("( ", "(")).replace(", }", " }").removesuffix(",")


def section(page: str, name: str) -> str:
    return page.partition(f'<h2 id="{name}"')[2].partition("<h2 id=")[0]


def rust_item(page: str) -> Iterator[str]:
    def headers(name: str, levels: str) -> list[str]:
        found = re.findall(rf'<h[{levels}] class="code-header">(.*?)</h[{levels}]>', section(page, name), re.DOTALL)
        return sorted(map(plain, found))

    declaration = plain(page.partition('<pre class="rust item-decl">')[2].partition("</pre>")[0])
    head, _, body = declaration.partition(" {")
    yield re.sub(r"; // .*", ";", head)
    # A field or a variant to a line, so that a new one changes no old line.
    parts = re.findall(r"(?:[^,{(]|\{[^}]*\}|\([^)]*\))+", body.removesuffix("}"))
    yield from (f"    {part.strip()}" for part in parts if part.strip() and "private fields" not in part)
    yield from (f"    {line}" for line in headers("implementations", "4"))
    traits = headers("trait-implementations", "3") + headers("implementors", "3")
    traits += [line for line in headers("synthetic-implementations", "3") if AUTOMATIC_TRAITS.search(line)]
    yield from (f"    {line}" for line in traits if "StructuralPartialEq" not in line and " !" not in line)


def rust(documentation: Path) -> Iterator[str]:
    """What rustdoc shows users, with the items that the crate takes from those beneath it."""
    root = documentation / "molkern"
    for path in sorted(re.findall(r'<li><a href="([^"#]+)"', (root / "all.html").read_text())):
        module = "::".join(("molkern", *Path(path).parent.parts))
        first, *rest = rust_item((root / path).read_text())
        yield from (f"{module}: {first}", *rest)


def signature(function: Any) -> str:
    """Without annotations, whose text depends on the versions of Python and NumPy."""
    full = inspect.signature(function)
    parameters = [parameter.replace(annotation=parameter.empty) for parameter in full.parameters.values()]
    return str(full.replace(parameters=parameters, return_annotation=full.empty))


def python_class(name: str, item: type) -> Iterator[str]:
    def is_ours(owner: type) -> bool:
        return owner.__module__.startswith("molkern")

    bases = [base.__name__ for base in item.__bases__ if base is not object and "._" not in base.__module__]
    yield f"class {name}({', '.join(bases)})"
    fields = [field.name for field in dataclasses.fields(item)] if dataclasses.is_dataclass(item) else []
    members = {own for owner in filter(is_ours, item.__mro__) for own in vars(owner) | inspect.get_annotations(owner)}
    for own in sorted(members | set(fields)):
        member = None if own in fields else inspect.getattr_static(item, own, None)
        is_function = inspect.isfunction(member) or isinstance(member, classmethod | staticmethod)
        line = own + (signature(getattr(item, own)) if is_function else "")
        # A constructor with private parameters is molkern's own.
        if not own.startswith("_") or (own == "__init__" and is_function and ", _" not in line):
            yield f"    {line}"


def python() -> Iterator[str]:
    package = importlib.import_module("molkern")
    names = [found.name for found in pkgutil.iter_modules(package.__path__) if not found.name.startswith("_")]
    for module in [package, *(importlib.import_module(f"molkern.{name}") for name in sorted(names))]:
        for own in sorted(module.__all__):
            name, item = f"{module.__name__}.{own}", getattr(module, own)
            if isinstance(item, type):
                yield from python_class(name, item)
            else:
                yield f"def {name}{signature(item)}" if callable(item) else name


def main() -> None:
    match sys.argv[1:]:
        case ["rust", documentation]:
            lines = list(rust(Path(documentation)))
        case ["python"]:
            lines = list(python())
        case _:
            sys.exit(__doc__)
    listing = LISTINGS / f"{sys.argv[1]}.txt"
    if os.environ.get("MOLKERN_UPDATE_API") == "1":
        listing.write_text("".join(f"{line}\n" for line in lines))
    elif changes := list(difflib.unified_diff(listing.read_text().splitlines(), lines, "listed", "built", lineterm="")):
        sys.exit("\n".join([*changes, f"error: the API is not that of {listing}; MOLKERN_UPDATE_API=1 rewrites it"]))


if __name__ == "__main__":
    main()
