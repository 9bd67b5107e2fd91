"""Gathers what all the tasks of a run want to know, so that one scan answers many.

A task is plain code that asks for statistics. If one is not known yet, `StatisticNotReady` puts the
task aside. When every task has finished or is waiting, the questions are answered together and the
waiting tasks start again. So the scans follow the depth of the statistics, not their number.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from dq_outliers import wording
from dq_outliers.engines.pushdown.source import Source
from dq_outliers.errors import InputError

_Answer = TypeVar("_Answer")
_Question = TypeVar("_Question")

_MOST_SPLITS = 20
"""Enough to isolate a few bad columns. Without a bound, a lost connection would be tried twice
for every question."""


class StatisticNotReady(BaseException):
    """Not an `Exception`, so that it passes through the code that turns crashes into results."""


class Scan(NamedTuple, Generic[_Question, _Answer]):
    """A kind of query, which answers up to `capacity` questions at once, in order."""

    answer: Callable[[list[_Question]], Sequence[_Answer]]
    capacity: int


class QueryBatcher:
    """Runs tasks on one source, and answers their questions in as few queries as it can."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._answers: dict[Hashable, Any] = {}
        self._waiting: dict[Scan[Any, Any], dict[Hashable, Any]] = defaultdict(dict)
        self._is_running = False
        self._splits = 0

    def ask(self, scan: Scan[_Question, _Answer], key: Hashable, question: _Question) -> _Answer:
        """The answer to a question. Questions with equal keys must have equal answers."""
        if (scan, key) not in self._answers:
            if not self._is_running:
                return self.run([partial(self.ask, scan, key, question)])[0]
            self._waiting[scan][key] = question
            raise StatisticNotReady
        answer: _Answer = self._answers[scan, key]
        if isinstance(answer, InputError):
            raise answer
        return answer

    def run(self, tasks: Sequence[Callable[[], _Answer]]) -> list[_Answer]:
        """The tasks' answers. Within another task, all put their questions before it is put aside."""
        done: dict[int, _Answer] = {}
        if self._is_running:
            _attempt(tasks, done)
            if len(done) < len(tasks):
                raise StatisticNotReady
        else:
            self._run_to_the_end(tasks, done)
        return [done[place] for place in range(len(tasks))]

    def _run_to_the_end(
        self, tasks: Sequence[Callable[[], _Answer]], done: dict[int, _Answer]
    ) -> None:
        self._is_running = True
        try:
            with np.errstate(all="ignore"):
                _attempt(tasks, done)
                with self._source.session() if self._waiting else nullcontext():
                    while self._waiting:
                        self._answer_waiting()
                        _attempt(tasks, done)
        finally:
            self._is_running = False
            self._waiting.clear()

    def _answer_waiting(self) -> None:
        waiting, self._waiting = self._waiting, defaultdict(dict)
        for scan, by_key in waiting.items():
            questions = list(by_key.items())
            for start in range(0, len(questions), scan.capacity):
                self._query(scan, questions[start : start + scan.capacity])

    def _query(self, scan: Scan[Any, Any], questions: list[tuple[Hashable, Any]]) -> None:
        """If the query fails, halve it, so that one bad column costs only its own results."""
        try:
            answers = scan.answer([question for _, question in questions])
        except Exception as error:
            if len(questions) > 1 and self._splits < _MOST_SPLITS:
                self._splits += 1
                self._query(scan, questions[: len(questions) // 2])
                self._query(scan, questions[len(questions) // 2 :])
                return
            reason = wording.quoting(self._source.explain(error))
            answers = [InputError(f"The engine could not answer: {reason}")] * len(questions)
        for (key, _), answer in zip(questions, answers, strict=True):
            self._answers[scan, key] = answer


def _attempt(tasks: Sequence[Callable[[], _Answer]], done: dict[int, _Answer]) -> None:
    for place, task in enumerate(tasks):
        if place not in done:
            with suppress(StatisticNotReady):
                done[place] = task()
