"""Generates docs/api.md from the docstrings, with griffe2md. `make docs` runs this script."""

import inspect
import pkgutil
import re
from pathlib import Path

import griffe
import griffe2md

ROOT = Path(__file__).resolve().parents[1]

INTRODUCTION = """\
# API reference

`make docs` generates this page from the docstrings. Each name is imported from `torchkg_data`,
unless its section is named for a module. Every dataset also has the methods of
[`BatchDataset`](#batchdataset).
"""
# The public names of each subject are those that these modules define.
SUBJECTS = {
    "Embeddings": ("embeddings",),
    "Every dataset": ("loading", "vocabulary", "errors"),
    "Graphs": ("kg",),
    "Text": ("text",),
    "Retrieval": ("retrieval",),
    "TFRecord": ("tfrecord",),
    "Measurements": ("measurements",),
    "Lightning": ("lightning",),
    "OpenKE's loader": ("compat",),
}
COMPAT = ("huggingface", "openke", "pykeen", "pyg", "paddlenlp", "alphasparse")
STYLE = {
    "heading_level": 3,
    "inherited_members": False,
    "line_length": 100,
    "members_order": "source",
    "show_bases": False,
    "show_if_no_docstring": True,
    "show_object_full_path": False,
    "show_root_full_path": False,
    "show_root_heading": True,
    "show_root_members_full_path": False,
    "summary": False,
}


def reference() -> str:
    package = griffe.load(
        "torchkg_data",
        search_paths=[ROOT],
        docstring_parser="google",
        docstring_options={"warnings": False},
        allow_inspection=False,
    )
    stub = (ROOT / "torchkg_data/__init__.pyi").read_text("utf-8")
    public = [
        package[".".join(path)] for path in re.findall(r"from \.(\S+) import [(\s]*(\w+)", stub)
    ]
    parts, explained = [INTRODUCTION], {}
    for subject, modules in SUBJECTS.items():
        parts.append(f"## {subject}\n")
        for module in modules:
            own = [item for item in public if item.canonical_path.split(".")[1] == module]
            parts += [_rendered(item, explained) for item in own]
    for module in (package[f"compat.{name}"] for name in COMPAT):
        parts.append(f"## `{module.path}`\n\n{module.docstring.value}\n")
        items = [item for item in module.members.values() if item.is_public and not item.is_module]
        # A name that `torchkg_data` exports too has been explained above.
        shown = {item.canonical_path for item in public}
        parts += [_rendered(item, explained) for item in items if item.canonical_path not in shown]
    return "\n".join(parts)


def _rendered(item: griffe.Object, explained: dict[str, str]) -> str:
    target = item.final_target if item.is_alias else item
    _tidy(target)
    _spell_out_options(target, explained)
    text = griffe2md.render_object_docs(item, STYLE, format_md=True)
    # The manual's python blocks run as tests, but a signature cannot run.
    text = text.replace("```python", "```py")
    # An attribute's type fits in its heading.
    text = re.sub(r"(#### `(\w+)`)\n\n```py\n\2: (.*)\n```", r"\1: `\3`", text)
    # griffe2md links every type to a heading, but most types have no heading on this page.
    text = re.sub(r"\[(\*\*\w+\*\*)\]\(#[\w.]+\)", r"\1", text)
    return re.sub(r"<code>(.*?)</code>", _without_links, text)


def _tidy(item: griffe.Object) -> None:
    """Hide attributes that have no type and no docstring."""
    if item.name == "KnowledgeGraph":  # Its base class is not public.
        for name, member in item.resolved_bases[0].members.items():
            item.set_member(name, member)
    for name, member in list(item.members.items()):
        if not member.is_alias and member.is_attribute:
            member.value = None
            if not (member.annotation or member.docstring):
                item.del_member(name)


def _spell_out_options(item: griffe.Object, explained: dict[str, str]) -> None:
    """List the keys of each `**options: Unpack[...]` among the parameters of its function.

    A key is explained where it first appears. `explained` keeps a link to that place.
    """
    members = item.members.values() if item.is_class else [item]
    for function in (member for member in members if member.is_function):
        documented = item if function.name == "__init__" else function
        if not (keys := _unpacked_keys(function)) or documented.name.startswith("_"):
            continue
        name = item.name if documented is item else f"{item.name}.{function.name}"
        entries, elsewhere = [], {}
        for key in keys:
            if link := explained.get(key.path):
                elsewhere.setdefault(f"As in {link}.", []).append(key.name)
            elif description := _description(key):
                explained[key.path] = f"[`{name}`](#{item.name.lower()})"
                entry = {"description": description, "annotation": _without_default(key.annotation)}
                entries.append(griffe.DocstringParameter(key.name, **entry))
            else:
                elsewhere.setdefault("Further options.", []).append(key.name)
        for description, names in elsewhere.items():
            entries.append(griffe.DocstringParameter(", ".join(names), description=description))
        sections = documented.docstring.parsed
        if not any(section.kind == "parameters" for section in sections):
            sections.insert(1, griffe.DocstringSectionParameters([]))
        next(section for section in sections if section.kind == "parameters").value += entries
        _show_defaults(function, pkgutil.resolve_name(function.path))


def _unpacked_keys(function: griffe.Function) -> list[griffe.Attribute]:
    """Return the keys of the TypedDict in a function's `Unpack`, with those that it inherits."""
    for parameter in function.parameters:
        hint = parameter.annotation
        if isinstance(hint, griffe.ExprSubscript) and hint.canonical_name == "Unpack":
            options = function.modules_collection[hint.slice.canonical_path]
            keys = {}
            for owner in reversed([options, *options.mro()]):
                keys |= {name: key for name, key in owner.members.items() if key.is_attribute}
            return list(keys.values())
    return []


def _description(key: griffe.Attribute) -> str | None:
    sections = key.parent.docstring.parsed if key.parent.docstring else []
    listed = (entry for s in sections if s.kind == "attributes" for entry in s.value)
    return next((entry.description for entry in listed if entry.name == key.name), None)


def _without_default(hint: griffe.Expr) -> griffe.Expr:
    is_annotated = isinstance(hint, griffe.ExprSubscript) and hint.canonical_name == "Annotated"
    return hint.slice.elements[0] if is_annotated else hint


def _show_defaults(function: griffe.Function, running: object) -> None:
    """Put the options in place of `**options`, if `unpacks_options` has given them defaults."""
    *written, options = function.parameters
    if options.name not in (actual := inspect.signature(running).parameters):
        added = [
            griffe.Parameter(
                name,
                kind=griffe.ParameterKind.keyword_only,
                default="..." if own.default is ... else repr(own.default),
            )
            for name, own in actual.items()
            if name not in function.parameters and name != "cls"
        ]
        function.parameters = griffe.Parameters(*written, *added)


def _without_links(annotation: re.Match[str]) -> str:
    return "`" + re.sub(r"\[(\w+)\]\(#[^)]*\)", r"\1", annotation[1].replace("\\", "")) + "`"


if __name__ == "__main__":
    (ROOT / "docs/api.md").write_text(reference(), "utf-8")
