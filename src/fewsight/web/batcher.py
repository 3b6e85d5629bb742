"""Letting concurrent requests share batches."""

import queue
import threading
from concurrent.futures import Future
from contextlib import suppress
from itertools import chain

from fewsight.items.item import Item
from fewsight.model.answers import Answer, Answerer

#: One batch decodes while the other runs.
WORKERS = 2


class Batcher:
    """Never waits to fill a batch: it takes whatever arrived while the last one ran."""

    def __init__(self, answerer: Answerer) -> None:
        self._answerer = answerer
        self._waiting: queue.SimpleQueue[tuple[list[Item], Future[list[Answer]]]] = (
            queue.SimpleQueue()
        )
        for _ in range(WORKERS):
            threading.Thread(target=self._work, daemon=True).start()

    def submit(self, items: list[Item]) -> Future[list[Answer]]:
        future: Future[list[Answer]] = Future()
        self._waiting.put((items, future))
        return future

    def _work(self) -> None:
        size = self._answerer.model.encoder.hardware.batch_size
        while True:
            requests = [self._waiting.get()]
            with suppress(queue.Empty):
                while sum(len(items) for items, _ in requests) < size:
                    requests.append(self._waiting.get_nowait())
            self._answer([r for r in requests if r[1].set_running_or_notify_cancel()])

    def _answer(self, requests: list[tuple[list[Item], Future[list[Answer]]]]) -> None:
        try:
            batches = self._answerer([item for items, _ in requests for item in items])
            answers = iter(list(chain.from_iterable(batches)))
        except Exception as error:
            if len(requests) == 1:
                requests[0][1].set_exception(error)
            else:  # One request's failure must not become the others'.
                for request in requests:
                    self._answer([request])
            return
        for items, future in requests:
            future.set_result([next(answers) for _ in items])
