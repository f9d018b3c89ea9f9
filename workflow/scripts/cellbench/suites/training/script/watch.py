"""Follows a script: where its steps end, and when it waits. Hooks tell it what the script does."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from cellbench.suite import clock
from cellbench.suites.training.script import accounts, link
from cellbench.suites.training.script.accounts import Account, Call
from cellbench.suites.training.script.device import wait_for_device
from cellbench.suites.training.script.passes import Pass
from cellbench.suites.training.script.sources import Sources
from cellbench.suites.training.tally import Tally

_MOST_CALLS = 1_000_000  # a process that never trains never clears them
_DRAWS_OF_A_LOOP = 2  # fewer may be a mere look


class _Depth(threading.local):
    is_inside = False  # a call that is being timed, or cellbench's own work


_depth = _Depth()


class Watch:
    """A step ends with the optimizer's. With none, it ends as data is asked for after a backward
    pass, or at a backward pass for which none was drawn.
    """

    def __init__(self, step_done: Callable[[], None]) -> None:
        self._step_done = step_done
        self.sources, self.steps = Sources(), 0
        self.is_told_of_steps = False  # by an optimizer, or by the loop of a build(context)
        self.replays = False
        self.pacer: object = None  # with no backward pass, the likeness of the training loader
        self.first_unix: float | None = None
        self._thread = self._leader = 0  # the training thread, and the optimizer that ends steps
        self._others: dict[int, int] = {}  # optimizers, with the backward passes before their step
        self._backwards = self._draws = 0  # in this step
        self._has_backward = False
        self._calls: deque[Call] = deque(maxlen=_MOST_CALLS)
        self._account: Account | None = None
        self._began = clock.wall_seconds()

    @property
    def is_inside(self) -> bool:
        return _depth.is_inside

    @property
    def is_training_thread(self) -> bool:
        return threading.get_ident() == self._thread

    @contextmanager
    def timed(self, kind: str, own: Pass | None = None) -> Iterator[Call]:
        link.still_working()
        loads = kind in (accounts.START, accounts.DRAW) and not (own and own.ahead)
        if loads and self.replays and self.is_training_thread:
            wait_for_device()  # this wait is taken off the step's time, so nothing may overlap it
        computed_before = clock.thread_seconds()
        call = Call(kind, threading.get_ident(), clock.wall_seconds(), own=own)
        _depth.is_inside = True
        try:
            yield call
        finally:
            _depth.is_inside = False
            call.ended = clock.wall_seconds()
            call.computed_seconds = clock.thread_seconds() - computed_before
            self._calls.append(call)

    def start(self, begin: Callable[[], Pass]) -> Pass:
        self._before_request()
        with self.timed(accounts.START) as call:
            call.own = own = begin()
            own.started_step = self.steps
            self.sources.note_start(own)
        return own

    def draw(self, own: Pass, iterator: Any) -> Any:
        self._pace(own)
        self._before_request()
        with self.timed(accounts.DRAW, own) as call:
            try:
                batch = own.draw(iterator, halts=self.replays and bool(self.sources.of(own)))
            except StopIteration:
                call.kind, own.has_ended = accounts.END, True
                raise
            call.kind = accounts.DRAW if own.handed else accounts.FIRST_DRAW
            call.samples = own.loader.count(batch, own.handed)
        own.handed += 1
        self.sources.note_draw(own, self.steps)
        self._draws += self.is_training_thread or not self._thread
        return batch

    def note_collective(self, stopwatch: Callable[[], float]) -> None:
        now = clock.wall_seconds()
        self._calls.append(Call(accounts.COLLECTIVE, self._thread, now, now, stopwatch=stopwatch))

    def note_backward(self) -> None:
        self._has_backward, self.pacer = True, None
        self._note_training()
        if not self.is_told_of_steps and self._backwards > self._draws:
            self.end_step()

    def note_optimizer(self, optimizer: object) -> None:
        """One of several ends the steps, until another has stepped twice without it."""
        if self._has_backward and not self._backwards:  # such as the one that another wraps
            return
        earlier = self._others.setdefault(id(optimizer), self._backwards)
        if self._leader in (0, id(optimizer)) or earlier < self._backwards:
            self._leader = id(optimizer)
            self.end_step()

    def end_step(self) -> None:
        if not self._backwards:
            self._note_training()
        self.sources.decide()
        calls = [self._calls.popleft() for _ in range(len(self._calls))]
        self._account = self._account or Account(self.sources, self._thread)
        self._account.add_step(calls, self._began, now := clock.wall_seconds(), self.steps)
        self.sources.forget_earlier_passes()
        self._began, self.steps = now, self.steps + 1
        self._backwards = self._draws = 0
        self._others.clear()
        self._step_done()

    @contextmanager
    def stopped(self) -> Iterator[Tally]:
        """At a step's end. It gives what the steps since the last stop took."""
        assert self._account
        wait_for_device()
        _depth.is_inside = True
        yield self._account.close(clock.wall_seconds() - self._began)
        _depth.is_inside, self._account, self._began = False, None, clock.wall_seconds()

    def _note_training(self) -> None:
        self._thread, now = threading.get_ident(), clock.wall_seconds()
        self._backwards += 1
        self.sources.decide()
        if not self.first_unix:  # when the batch for it came
            draws = (
                c.ended
                for c in self._calls
                if c.kind == accounts.FIRST_DRAW and self.sources.of(c.own)
            )
            self.first_unix = clock.unix_seconds() - now + next(reversed([*draws]), now)
        self._calls.append(Call(accounts.BACKWARD, self._thread, now, now))

    def _before_request(self) -> None:
        if self._backwards and not self.is_told_of_steps and self.is_training_thread:
            self.end_step()

    def _pace(self, own: Pass) -> None:
        """With no backward pass, as in jax, each batch of the training loader is a step."""
        is_open = not (self._thread or self.is_told_of_steps)
        if is_open and own.handed == _DRAWS_OF_A_LOOP and own.loader.looks_like_training():
            self.pacer = own.loader.likeness
        if self.pacer and self.pacer == own.loader.likeness and own.handed and not self._backwards:
            self._note_training()
