"""Gathers what all the tasks of a run want to know, so that one scan answers many.

A task is plain code that asks for statistics. If one is not known yet, the task is put aside with
`StatisticNotReady`; when every task has finished or is waiting, the questions are answered together and the
waiting tasks start again. So the scans follow the depth of the statistics, not their number.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, TypeVar

import numpy as np

from dq_outliers import wording
from dq_outliers.engines.pushdown.source import Source
from dq_outliers.errors import InputError

_Answer = TypeVar("_Answer")
Answerer = Callable[[list[Any]], Sequence[Any]]
"""Answers several questions of one kind, about one view, in one query."""

_AT_ONCE = 400
_MOST_RETRIES = 20


class StatisticNotReady(BaseException):
    """Not an `Exception`, so that it passes through the code that turns crashes into results."""


class QueryBatcher:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._answers: dict[Hashable, Any] = {}
        self._waiting: dict[tuple[Answerer, int], dict[Hashable, Any]] = defaultdict(dict)
        self._running = False
        self._failures = 0

    def ask(self, answerer: Answerer, key: Hashable, question: Any, at_once: int = _AT_ONCE) -> Any:
        if (answerer, key) not in self._answers:
            if not self._running:
                return self.run([partial(self.ask, answerer, key, question, at_once)])[0]
            self._waiting[answerer, at_once][key] = question
            raise StatisticNotReady
        if isinstance(answer := self._answers[answerer, key], InputError):
            raise answer
        return answer

    def together(self, tasks: Sequence[Callable[[], _Answer]]) -> list[_Answer]:
        """Let every task put its questions before any is put aside."""
        if not self._running:
            return self.run(tasks)
        done: dict[int, _Answer] = {}
        self._attempt(tasks, done)
        if len(done) < len(tasks):
            raise StatisticNotReady
        return list(done.values())

    def run(self, tasks: Sequence[Callable[[], _Answer]]) -> list[_Answer]:
        if self._running:
            return self.together(tasks)
        done: dict[int, _Answer] = {}
        self._running = True
        try:
            with np.errstate(all="ignore"), ExitStack() as session:
                self._attempt(tasks, done)
                if self._waiting:
                    session.enter_context(self._source.session())
                while self._waiting:
                    self._answer()
                    self._attempt(tasks, done)
        finally:
            self._running = False
            self._waiting.clear()
        return [done[place] for place in range(len(tasks))]

    def _attempt(self, tasks: Sequence[Callable[[], _Answer]], done: dict[int, _Answer]) -> None:
        for place, task in enumerate(tasks):
            if place not in done:
                with suppress(StatisticNotReady):
                    done[place] = task()

    def _answer(self) -> None:
        waiting, self._waiting = self._waiting, defaultdict(dict)
        for (answerer, at_once), questions in waiting.items():
            keys = list(questions)
            for start in range(0, len(keys), at_once):
                self._settle(
                    answerer, {key: questions[key] for key in keys[start : start + at_once]}
                )

    def _settle(self, answerer: Answerer, questions: dict[Hashable, Any]) -> None:
        """If a query fails, halve it, so that one bad column costs only its own results."""
        try:
            answers = answerer(list(questions.values()))
        except Exception as error:
            if len(questions) > 1 and self._failures < _MOST_RETRIES:
                self._failures += 1
                items = list(questions.items())
                for half in (items[: len(items) // 2], items[len(items) // 2 :]):
                    self._settle(answerer, dict(half))
                return
            reason = wording.quoting(self._source.explain(error))
            answers = [InputError(f"The engine could not answer: {reason}")] * len(questions)
        self._answers.update(zip(((answerer, key) for key in questions), answers, strict=True))
