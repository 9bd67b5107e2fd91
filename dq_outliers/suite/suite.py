"""Rules that are run together and give one verdict."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from dq_outliers import wording
from dq_outliers.errors import SuiteError
from dq_outliers.files import FilePath, write_atomically
from dq_outliers.reading.options import ReadOptions
from dq_outliers.rules.audits.file_structure import FileStructure
from dq_outliers.rules.base import Rule
from dq_outliers.rules.catalog import parse_rule
from dq_outliers.rules.judging import Progress
from dq_outliers.suite import yaml_form
from dq_outliers.validation.details import Extra, make_run
from dq_outliers.validation.mistakes import explain_mistake
from dq_outliers.validation.run import Run, writing_docs
from dq_outliers.validation.runner import Part, evaluate, table_for, validating
from dq_outliers.validation.settings import Accepted, Settings


class Suite:
    """Rules that are run together and give one verdict.

    Args:
        rules: Rule objects, their names, or mappings of `rule` and its options.
        name: What reports call the suite.
        key: The columns by which people know a row.
        max_rows: How many flagged rows a result lists.
        redact: Whether to keep cell values out of every output.
        accept: Known findings, which pass until their date.
        read: The options of `dq.read` with which `read` and the command line open a file.

    Raises:
        SuiteError: If a rule or a setting is written wrongly.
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
        read: ReadOptions | Mapping[str, Any] | None = None,
    ) -> None:
        given = {"name": name, "key": key, "max_rows": max_rows, "redact": redact, "accept": accept}
        try:
            self.rules: tuple[Rule, ...] = tuple(
                map(parse_rule, [rules] if isinstance(rules, Rule) else rules)
            )
            self.settings = Settings.model_validate({**given, "read": read or {}})
        except ValidationError as error:
            raise SuiteError(explain_mistake(error)[1]) from None
        except ValueError as error:
            raise SuiteError(str(error)) from None
        if not self.rules or not all(isinstance(rule, Rule) for rule in self.rules):
            raise SuiteError("A suite takes a list of one or more rules.")
        self.comments: dict[int | None, str] = {}
        """What `to_yaml` writes above each rule, by position, and under None at the top."""

    @property
    def name(self) -> str:
        """What reports call the suite."""
        return self.settings.name

    def replace(self, rules: Iterable[Rule] | None = None, **settings: Any) -> Suite:
        """A copy with other rules or settings.

        Args:
            rules: The rules of the copy. Default: the same.
            **settings: Any of `name`, `key`, `max_rows`, `redact`, `accept` and `read`.
        """
        suite = Suite(self.rules if rules is None else rules, **{**dict(self.settings), **settings})
        suite.comments = dict(self.comments) if rules is None else {}
        return suite

    def read(self, path: Any, **options: Any) -> Any:
        """Open a file as the command line would: with the suite's options, and streamed if large.

        Args:
            path: As for `dq.read`.
            **options: Options of `dq.read`, which take the place of the suite's.

        Returns:
            A pandas frame or, for a file past the limits of memory, what `dq.scan` gives.
        """
        from dq_outliers.reading.files import read_or_scan

        with wording.redacting(self.settings.redact):
            return read_or_scan(path, **self.settings.read.overridden(options).given())

    def validate(
        self, data: Any, *, keep: Collection[Extra] = (), progress: Progress | None = None
    ) -> Run:
        """Judge a table. Nothing is written, raised or changed, whatever the data is like.

        Args:
            data: A pandas, Polars, PyArrow or Spark frame, a DuckDB relation or a `SqlTable`.
            keep: With "profiles", the run's page describes each column from the whole table, and
                not from an excerpt. With "flagged_rows", it keeps the cells at fault in every row.
            progress: Called with the number of tasks in all, each time one is done.

        Returns:
            The results, all from one snapshot of the table.

        Raises:
            InputError: If `data` is no table, or cannot be read at all.
        """
        table = table_for(data, self.rules, self.settings)
        with validating(table, self.settings):
            outcomes = evaluate(self.rules, table, self.settings, self._whole, progress)
            return make_run(outcomes, table, self.settings, keep)

    def run(self, data: Any, docs: FilePath | None = "data_docs") -> Run:
        """The ETL step: judge, write data docs, and then warn or raise.

        Args:
            data: A table on any engine.
            docs: The folder of the data docs site, or None to write nothing.

        Returns:
            The results, if the table passed or only warned.

        Raises:
            DataQualityError: If it failed. The error's `run` holds the results.
        """
        run = self.validate(data, keep=[] if docs is None else ["profiles"])
        with writing_docs(run, docs):
            run.enforce()
        return run

    def _by_rule(self) -> list[tuple[Rule, Part]]:
        """Each rule with what it must see to when a host runs it by itself."""
        always_judges = any(rule.columns or rule.accepts == Rule.accepts for rule in self.rules)
        first = self._whole.model_copy(update={"may_skip": always_judges})
        others = ((rule, Part(may_skip=always_judges)) for rule in self.rules[1:])
        return [(self.rules[0], first), *others]

    @property
    def _whole(self) -> Part:
        return Part(
            checks_key=True, checks_file=not any(isinstance(r, FileStructure) for r in self.rules)
        )

    @classmethod
    def from_yaml(cls, path: FilePath) -> Suite:
        """Load a suite. This runs no code from the file.

        Args:
            path: A YAML file.

        Raises:
            SuiteError: If it cannot be read or has a mistake, whose line the message gives.
        """
        rules, settings = yaml_form.load(path)
        return cls(rules, **dict(settings))

    def to_yaml(self, path: FilePath | None = None) -> str:
        """The suite as YAML.

        Args:
            path: Where to save it too, if anywhere.
        """
        text = yaml_form.dump(self.rules, self.settings, self.comments)
        if path is not None:
            write_atomically(path, text)
        return text

    def to_pandera(self) -> Any:
        """A `pandera.pandas.DataFrameSchema` with a check for each rule."""
        from dq_outliers.checks.schemas import schema_of

        return schema_of(self._by_rule(), self.settings)

    def to_gx(self) -> Any:
        """An `ExpectationSuite` that refuses to run unless `dq_outliers.expectations` is imported."""
        from dq_outliers.expectations.suites import suite_of

        return suite_of(self._by_rule(), self.settings)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Suite) and (self.rules, self.settings) == (
            other.rules,
            other.settings,
        )

    def __repr__(self) -> str:
        return f"Suite({list(self.rules)!r}, name={self.name!r})"
