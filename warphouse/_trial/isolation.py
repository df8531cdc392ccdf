"""Runs work on the GPU in a process of its own, since a fault spoils a process and only its end stops a hung kernel."""

import multiprocessing
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from warphouse._trial.driver import DriverError
from warphouse.errors import WarphouseError

_Answer = TypeVar("_Answer")
# The work calls this before each step, with the variant's label and the seconds that the step may take.
Announce = Callable[[str, float | None], None]


class VariantError(Exception):
    """A variant faulted or hung. `label` is empty if none had begun."""

    def __init__(self, label: str, reason: str) -> None:
        super().__init__(reason)
        self.label = label


def _serve(work: Callable[[Announce], Any], pipe: Connection) -> None:
    try:
        pipe.send(("answer", work(lambda label, seconds: pipe.send(("step", (label, seconds))))))
    except DriverError as error:
        pipe.send(("fault", str(error)))
    except WarphouseError as error:
        pipe.send(("error", error))
    except KeyboardInterrupt:
        pass  # The parent gets the signal too, and reports it.


def isolated(work: Callable[[Announce], _Answer]) -> _Answer:
    """The process is forked, so it shares the inputs. The caller must never have used the GPU itself."""
    context = multiprocessing.get_context("fork")
    receiving, sending = context.Pipe(duplex=False)
    process = context.Process(target=_serve, args=(work, sending))
    process.start()
    sending.close()
    label, seconds = "", None
    try:
        while receiving.poll(seconds):
            kind, content = receiving.recv()
            if kind == "answer":
                answer: _Answer = content
                return answer
            if kind == "error":
                raise content
            if kind == "fault":
                raise VariantError(label, content)
            label, seconds = content
        raise VariantError(label, f"it did not end within {seconds:g} s")
    except EOFError:
        raise VariantError(label, "its process died") from None
    finally:
        process.kill()
        process.join()
        receiving.close()
