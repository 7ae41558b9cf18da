"""Carries out a job's orders, with a thread for each hook."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from multiprocessing.connection import Connection

from ..._os.clock import WAKE_EVERY, until_next
from ...errors import ReportingError
from ..drivers import ThreadDriver
from ..follower import Follower
from .messages import Failure, Order, Orders, Report, Reports

POLL = 0.005  # while the job waits
_LONGEST_TURN_TO_START = 10.0


class HostedHook:
    """One hook's driver, with its latest order and the report on it."""

    def __init__(self, follower: Follower) -> None:
        self.driver = ThreadDriver(follower)
        self.order, self.report = Order(), Report()
        self.started_at: float | None = None

    def take(self, order: Order) -> None:
        earlier, self.order = self.order, order
        for progress in order.progress:
            self.driver.show(progress)
        if order.requested_at != earlier.requested_at:
            self.driver.request()
        elif order.woken_at != earlier.woken_at:
            self.driver.wake()

    def advance(self) -> None:
        order, report, driver = self.order, self.report, self.driver
        if self.started_at is None:
            return
        if not report.opened:
            try:
                report.opened = driver.open(0)
            except ReportingError as error:
                report.opened, report.setup_error = True, Failure.of(error)
        if order.status:
            driver.end(order.status, order.stop_at)
        elif order.begun:
            driver.begin()
        if driver.served(0):
            report.served_at = order.requested_at
        report.ended = driver.ended.is_set()
        report.state = driver.hook_state()  # last, so that it is no older than the rest

    @property
    def is_starting(self) -> bool:
        started_at = -math.inf if self.started_at is None or self.report.opened else self.started_at
        return time.monotonic() < started_at + _LONGEST_TURN_TO_START

    @property
    def is_awaited(self) -> bool:
        order, report = self.order, self.report
        is_behind = not report.opened or order.status is not None or report.served_at < order.requested_at
        return order.open and is_behind and not report.ended


class Host:
    """Runs `followers` as the job at the other end of `connection` orders. `on_orders` sees each message first."""

    def __init__(
        self,
        followers: Mapping[str, Follower],
        connection: Connection,
        send: Callable[[object], None],
        on_orders: Callable[[Orders], None] = lambda orders: None,
    ) -> None:
        self.hooks = {key: HostedHook(follower) for key, follower in followers.items()}
        self.dismissed = False
        self._connection = connection
        self._send = send
        self._on_orders = on_orders
        self._reported: Reports | None = None

    def exchange(self) -> None:
        """Report, then wait a moment for orders. Raises EOFError or OSError once the job's end is closed."""
        self.advance()
        is_awaited = any(hook.is_awaited for hook in self.hooks.values())
        if self._connection.poll(POLL if is_awaited else until_next(WAKE_EVERY)):
            self.receive()

    def receive(self) -> None:
        orders: Orders = self._connection.recv()
        self._on_orders(orders)
        for key in self.hooks.keys() & orders.hooks.keys():
            self.hooks[key].take(orders.hooks[key])
        self.dismissed = orders.leave

    def advance(self) -> None:
        for hook in self.hooks.values():
            # One at a time: hooks that import their libraries side by side can deadlock on Python's import locks.
            if hook.order.open and hook.started_at is None and not any(h.is_starting for h in self.hooks.values()):
                hook.started_at = time.monotonic()
            hook.advance()
        reports = Reports({key: replace(hook.report) for key, hook in self.hooks.items()})
        if reports != self._reported:
            self._reported = reports
            self._send(reports)

    def abandon(self) -> bool:
        """Keep the place of each hook that has not ended, and return whether there is any."""
        unended = [hook.driver for hook in self.hooks.values() if hook.order.open and not hook.driver.ended.is_set()]
        for driver in unended:
            driver.abandon()
        return bool(unended)
