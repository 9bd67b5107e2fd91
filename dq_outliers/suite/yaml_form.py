"""Reads and writes a suite as a YAML file. Loading one runs no code."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from dq_outliers import limits, wording
from dq_outliers.addresses import public_name, url_scheme
from dq_outliers.errors import InputError, SuiteError
from dq_outliers.files import FilePath, encoding_of
from dq_outliers.rules.base import Rule
from dq_outliers.rules.catalog import catalog, parse_rule
from dq_outliers.validation.mistakes import Place, explain_mistake
from dq_outliers.validation.settings import Settings

VERSION = 1
"""The version of the file format."""
_LINE_WIDTH, _ONE_LINE_RULE_WIDTH = 100, 160
"""Where lines wrap. A generated suite gets longer ones, so that most of its rules fit on one."""
_MAX_WHOLE_FLOAT = 1e15
"""A whole float below this is written as an integer. Above, that would show false precision."""
_MAX_QUOTED_KEY_LENGTH = 80
"""How much of a key a message repeats."""
# YAML 1.2's plain values. Under 1.1 a column named `no` is False, 010 is 8 and 1e-4 is text.
_PLAIN_VALUES = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]{0,99})",
    "float": r"[-+]?((\.[0-9]+|[0-9]+\.[0-9]*)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)",
    "merge": r"<<",
}


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """A safe loader that knows only the plain values of YAML 1.2."""

    yaml_implicit_resolvers: dict[Any, Any] = {}


class _Dumper(yaml.SafeDumper):
    """A dumper that quotes whatever YAML 1.1 or 1.2 would take for something other than text."""

    def ignore_aliases(self, data: Any) -> bool:
        """Write a repeated value out each time, with no anchor."""
        return True

    def represent_data(self, data: Any) -> Any:
        """Write 3.0 as 3, and escape what cannot be printed."""
        is_whole = isinstance(data, float) and data.is_integer() and abs(data) < _MAX_WHOLE_FLOAT
        if isinstance(data, str) and not data.isprintable():
            # In any other style YAML would fold a line break such as U+0085 into a space.
            return self.represent_scalar("tag:yaml.org,2002:str", data, style='"')
        return super().represent_data(int(data) if is_whole else data)


for _kind in (_Loader, _Dumper):
    for _tag, _pattern in _PLAIN_VALUES.items():
        _kind.add_implicit_resolver(
            f"tag:yaml.org,2002:{_tag}", re.compile(f"^(?:{_pattern})$"), None
        )


class _Mistake(Exception):
    """A mistake in a suite file. It takes a line counted from 0, and keeps it counted from 1."""

    def __init__(self, line: int, message: str) -> None:
        self.line, self.message = line + 1, message


def load(path: FilePath) -> tuple[list[Rule], Settings]:
    """Read the rules and settings of a suite file.

    Raises:
        SuiteError: If the file cannot be read or has a mistake. The message gives the line.
    """
    try:
        with Path(path).open("rb") as file:
            content = file.read(limits.SUITE_BYTES + 1)
        if len(content) > limits.SUITE_BYTES:
            raise SuiteError(
                f"{path} is larger than the limit of {limits.SUITE_BYTES:,} bytes for a suite."
            )
        return _parse(content.decode(encoding_of(content)), Path(path))
    except OSError as error:
        raise SuiteError(
            f"Cannot read the suite {public_name(str(path))}: {error.strerror}."
        ) from None
    except InputError as error:
        raise SuiteError(f"Cannot read the suite {path}: {error}") from None
    except _Mistake as mistake:
        raise SuiteError(f"{path}, line {mistake.line}: {mistake.message}") from None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or getattr(error, "reason", "")
        line = mark.line + 1 if mark else 1
        raise SuiteError(f"{path}, line {line}: this is not valid YAML: {problem}.") from None


def _parse(text: str, path: Path) -> tuple[list[Rule], Settings]:
    _check_size(text)
    root = yaml.compose(text, _Loader)
    if not isinstance(root, yaml.MappingNode):
        raise _Mistake(0, "a suite is a mapping with a list of `rules`.")
    _check_keys(root)
    document = _Loader("").construct_document(root)
    if (version := document.pop("version", VERSION)) not in (VERSION, str(VERSION)):
        raise _Mistake(
            _line_of(root, ("version",)),
            f"this release reads version {VERSION}, not {wording.plain(version)}.",
        )
    descriptions = document.pop("rules", None)
    settings = _build_at(root, (), Settings.model_validate, {"name": path.stem, **document})
    if not isinstance(descriptions, list) or not descriptions:
        raise _Mistake(_line_of(root, ("rules",)), "`rules` must be a list of one or more rules.")
    rules = []
    for place, description in enumerate(descriptions):
        reference = description.get("reference") if isinstance(description, dict) else None
        if isinstance(reference, str) and not url_scheme(reference):
            description = {**description, "reference": str(path.parent.absolute() / reference)}
        rules.append(_build_at(root, ("rules", place), parse_rule, description))
        if not isinstance(rules[-1], Rule):
            raise _Mistake(
                _line_of(root, ("rules", place)), "each rule needs a `rule:` that names it."
            )
    return rules, settings


def _build_at(root: yaml.Node, place: Place, build: Callable[[Any], Any], description: Any) -> Any:
    """Call `build` on the description at `place`, and give any error its line."""
    try:
        return build(description)
    except ValidationError as error:
        within, message = explain_mistake(error)
        raise _Mistake(_line_of(root, place + within), message) from None
    except ValueError as error:
        raise _Mistake(_line_of(root, (*place, "rule")), str(error)) from None


def _check_size(text: str) -> None:
    """Count the nodes as they would be with every alias expanded, before building any."""
    total, open_nodes = 0, []
    anchors: dict[str | None, int] = {}
    for event in yaml.parse(text, _Loader):
        line = event.start_mark.line if event.start_mark else 0
        if getattr(event, "tag", None):
            raise _Mistake(line, "a suite cannot use YAML tags.")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise _Mistake(line, "an alias must follow the whole of its anchor.")
            total += anchors[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, total))
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_nodes.pop()
            anchors[anchor] = total - before
        elif isinstance(event, yaml.ScalarEvent):
            anchors[event.anchor] = 1
            total += 1
        if len(open_nodes) > limits.SUITE_DEPTH or total > limits.SUITE_NODES:
            raise _Mistake(
                line,
                f"a suite may nest {limits.SUITE_DEPTH} deep and hold {limits.SUITE_NODES:,}"
                " values, aliases expanded.",
            )


def _check_keys(root: yaml.Node) -> None:
    """Refuse a repeated key, which would silently replace the first, and with it a rule."""
    unvisited = [root]
    while unvisited:
        node = unvisited.pop()
        if isinstance(node, yaml.SequenceNode):
            unvisited += node.value
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                if (name := str(key.value)) in seen:
                    raise _Mistake(
                        key.start_mark.line,
                        f"{wording.named(name[:_MAX_QUOTED_KEY_LENGTH])} is given twice.",
                    )
                seen.add(name)
                unvisited.append(value)


def _line_of(node: yaml.Node, place: Place) -> int:
    """The line of the value at `place`, from 0, or of the nearest enclosing value that exists."""
    line = node.start_mark.line
    for step in place:
        if isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
            node = node.value[step]
            line = node.start_mark.line
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if key.value == str(step):
                    node, line = value, key.start_mark.line
    return line


def dump(rules: Sequence[Rule], settings: Settings, comments: Mapping[int | None, str]) -> str:
    """Write a suite as YAML text.

    `comments` holds the comment above each rule by its position, and that of the whole file under
    None. A suite with comments is a generated one, and is kept short with a line for each rule.
    """
    head = {
        "version": VERSION,
        "name": settings.name,
        **settings.model_dump(mode="json", exclude_defaults=True),
    }
    parts = [
        _comment(comments.get(None, ""), indent=""),
        _block_yaml(head, inline_innermost=bool(settings.key or settings.accept)),
        "rules:\n",
    ]
    for position, rule in enumerate(rules):
        options = rule.to_dict()
        if comments:
            text = _to_yaml(options, flow_style=True, width=_ONE_LINE_RULE_WIDTH)
        else:
            is_nested = any(isinstance(value, list | dict) for value in options.values())
            text = _block_yaml(options, inline_innermost=is_nested)
        parts.append(_comment(comments.get(position, ""), indent="  "))
        parts.append("  - " + text.rstrip("\n").replace("\n", "\n    ") + "\n")
    return "".join(parts)


def _block_yaml(value: Any, inline_innermost: bool) -> str:
    """YAML with a key on each line, and perhaps the innermost collections in brackets."""
    return _to_yaml(value, flow_style=None if inline_innermost else False, width=_LINE_WIDTH)


def _to_yaml(value: Any, flow_style: bool | None, width: int) -> str:
    text: str = yaml.dump(
        value,
        Dumper=_Dumper,
        sort_keys=False,
        allow_unicode=True,
        default_flow_style=flow_style,
        width=width,
    )
    return text


def _comment(text: str, indent: str) -> str:
    lines = text.split("\n")
    return "".join(f"{indent}# {wording.printable(line)}\n" for line in lines if line)


def json_schema() -> dict[str, Any]:
    """The JSON Schema of a suite file, for editors."""
    schema = Settings.model_json_schema()
    choices: list[dict[str, Any]] = [{"enum": list(catalog())}]
    for name, rule in catalog().items():
        rule_schema = rule.model_json_schema()
        schema["$defs"].update(rule_schema.pop("$defs", {}))
        rule_schema["description"] = rule.summary()
        rule_schema["properties"] = {"rule": {"const": name}, **rule_schema["properties"]}
        rule_schema["required"] = ["rule", *rule_schema.get("required", [])]
        schema["$defs"][name] = rule_schema
        choices.append({"$ref": f"#/$defs/{name}"})
    schema["properties"]["version"] = {"const": VERSION}
    schema["properties"]["rules"] = {"type": "array", "minItems": 1, "items": {"anyOf": choices}}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "title": "A dq-outliers suite",
        "required": ["rules"],
    }
