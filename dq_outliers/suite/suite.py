"""Rules that are run together and give one verdict."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from dq_outliers.errors import SuiteError
from dq_outliers.files import FilePath, write_whole
from dq_outliers.rules.audits.file_structure import FileStructure
from dq_outliers.rules.base import Rule
from dq_outliers.rules.catalog import parse_rule
from dq_outliers.rules.judging import Progress
from dq_outliers.suite import yaml_form
from dq_outliers.validation.mistakes import describe
from dq_outliers.validation.run import Run
from dq_outliers.validation.runner import Part, results_of, table_for
from dq_outliers.validation.settings import Accepted, Settings


class Suite:
    """Rules that are run together.

    `key` names the columns by which people know a row. `max_rows` caps the rows that a result
    lists. `redact` keeps cell values out of every output. `accept` lists known findings.
    """

    def __init__(
        self,
        rules: Iterable[Rule | Mapping[str, Any] | str],
        name: str = "suite",
        *,
        key: str | Sequence[str] | None = None,
        max_rows: int = 100,
        redact: bool = False,
        accept: Sequence[Accepted | Mapping[str, Any]] = (),
    ) -> None:
        given = {"name": name, "key": key, "max_rows": max_rows, "redact": redact, "accept": accept}
        try:
            self.rules: tuple[Rule, ...] = tuple(
                map(parse_rule, [rules] if isinstance(rules, Rule) else rules)
            )
            self.settings = Settings.model_validate(given)
        except ValidationError as error:
            raise SuiteError(describe(error)[1]) from None
        except ValueError as error:
            raise SuiteError(str(error)) from None
        if not self.rules or not all(isinstance(rule, Rule) for rule in self.rules):
            raise SuiteError("A suite takes a list of one or more rules.")
        self.comments: dict[int | None, str] = {}
        """What `to_yaml` writes above each rule, by position, and under None at the top."""

    @property
    def name(self) -> str:
        return self.settings.name

    def replace(self, rules: Iterable[Rule] | None = None, **settings: Any) -> Suite:
        """A copy with other rules or settings."""
        suite = Suite(self.rules if rules is None else rules, **{**dict(self.settings), **settings})
        suite.comments = dict(self.comments) if rules is None else {}
        return suite

    def validate(self, data: Any, *, progress: Progress | None = None) -> Run:
        """Judge a table. Nothing is written, raised or changed, whatever the data is like."""
        table = table_for(data, self.rules, self.settings)
        results = results_of(self.rules, table, self.settings, self._whole, progress)
        return Run(self.name, table.run([lambda: table.row_count])[0], results)

    def run(self, data: Any, docs: FilePath | None = "data_docs") -> Run:
        """The ETL step: judge, write data docs, and then warn or raise `DataQualityError`."""
        run = self.validate(data)
        if docs is not None:
            run.write_docs(docs)
        run.enforce()
        return run

    def parts(self) -> list[Part]:
        """What each rule must see to when a host runs it by itself."""
        always_judges = any(rule.columns or rule.accepts == Rule.accepts for rule in self.rules)
        rest = Part(may_skip=always_judges)
        return [
            self._whole.model_copy(update={"may_skip": always_judges}),
            *[rest] * (len(self.rules) - 1),
        ]

    @property
    def _whole(self) -> Part:
        return Part(
            checks_key=True, checks_file=not any(isinstance(r, FileStructure) for r in self.rules)
        )

    @classmethod
    def from_yaml(cls, path: FilePath) -> Suite:
        rules, settings = yaml_form.load(path)
        return cls(rules, **dict(settings))

    def to_yaml(self, path: FilePath | None = None) -> str:
        """The suite as YAML. With a path, it is saved there too."""
        text = yaml_form.dump(self.rules, self.settings, self.comments)
        if path is not None:
            write_whole(path, text)
        return text

    def to_pandera(self) -> Any:
        """A `pandera.pandas.DataFrameSchema` with a check for each rule."""
        from dq_outliers.checks.schemas import schema_of

        return schema_of(self)

    def to_gx(self) -> Any:
        """An `ExpectationSuite` that refuses to run unless `dq_outliers.expectations` is imported."""
        from dq_outliers.expectations.suites import suite_of

        return suite_of(self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Suite) and (self.rules, self.settings) == (
            other.rules,
            other.settings,
        )

    def __repr__(self) -> str:
        return f"Suite({list(self.rules)!r}, name={self.name!r})"
