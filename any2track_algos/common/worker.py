"""An object that lives in a process of its own, so that it can work while the caller does."""

import atexit
import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any

_CREATE = "__init__"


class Worker:
    """Each `ask` is followed by one `answer`. The process ends at its first error, and when this one does."""

    def __init__(self, factory: Callable[..., Any], *arguments: Any, imports: Sequence[str] = ()) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end,))  # no daemon: those cannot have workers
        self._process.start()
        far_end.close()
        atexit.register(self.close)  # multiprocessing would wait for it to end
        try:
            # Sent late: imports are slow, and Ctrl-C must be ignored by then.
            self.call(_CREATE, imports, factory, *arguments)
        except ChildProcessError as error:
            raise ChildProcessError(f"{error}; a script that trains needs `if __name__ == '__main__':`") from None

    def ask(self, method: str, *arguments: Any) -> None:
        with suppress(ConnectionError):  # `answer` reports it
            self._pipe.send((method, arguments))

    def answer(self) -> Any:
        try:
            answer = self._pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            raise ChildProcessError(f"the worker process ended with exit code {self._process.exitcode}") from None
        if isinstance(answer, Exception):
            self.close()
            raise answer
        return answer

    def call(self, method: str, *arguments: Any) -> Any:
        self.ask(method, *arguments)
        return self.answer()

    def close(self) -> None:
        atexit.unregister(self.close)
        self._process.kill()
        self._process.join()


def _end_with_parent() -> None:
    """A killed parent closes nothing, and a call may last hours."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _serve(pipe: Connection) -> None:
    for interruption in (signal.SIGINT, signal.SIGTERM):  # the parent needs this process for its last checkpoint
        signal.signal(interruption, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    target = None
    with suppress(EOFError, ConnectionError):
        while True:
            method, arguments = pipe.recv()
            try:
                if method == _CREATE:
                    imports, factory, *rest = arguments
                    for module in imports:
                        import_module(module)
                    target, answer = factory(*rest), None
                else:
                    answer = getattr(target, method)(*arguments)
            except Exception as error:
                error.add_note(traceback.format_exc())
                answer = error
            pipe.send(answer)
