"""A worker process: it runs chunks, and sends every question to the process that has the model."""

import gc
import pickle
import signal
import traceback
from collections.abc import Sequence
from contextlib import suppress
from enum import Enum, auto
from multiprocessing.connection import Connection

import numpy as np

from gadfly.errors import GadflyError, TargetError, describe
from gadfly.text.language.loading import load_dictionaries
from gadfly.text.run.jobs import ChunkContext


class Message(Enum):
    STARTED = auto()
    IDLE = auto()
    ASK = auto()
    ASK_AGAIN = auto()
    RESULT = auto()
    FAILED = auto()


class RemoteOracle:
    line: Connection

    def ask(self, texts: Sequence[str]) -> np.ndarray:
        self.line.send((Message.ASK, texts))
        return self.line.recv()

    def ask_again(self, texts: Sequence[str]) -> np.ndarray:
        self.line.send((Message.ASK_AGAIN, texts))
        return self.line.recv()


def work(line: Connection) -> None:
    """If the parent is killed the line breaks, and this ends at its next message."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C for all.
    with suppress(EOFError, ConnectionError):
        try:
            _take_chunks(line)
        except GadflyError as error:
            line.send((Message.FAILED, error))
        except Exception as error:
            failure = TargetError(f"A worker failed with {describe(error)}. Try --workers 1.")
            failure.add_note(traceback.format_exc())
            line.send((Message.FAILED, failure))


def _take_chunks(line: Connection) -> None:
    gc.disable()  # Loading makes a million objects that stay, and no garbage.
    load_dictionaries()
    line.send((Message.STARTED, None))
    attacks, context = pickle.loads(line.recv_bytes())
    gc.freeze()
    gc.enable()
    context.oracle.line = line
    shared = ChunkContext(attacks, context, context.oracle.ask_again)
    while True:
        line.send((Message.IDLE, None))
        for result in line.recv().run(shared):
            line.send((Message.RESULT, result))
