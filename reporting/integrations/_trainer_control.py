"""What a callback needs from a Hugging Face Trainer and is not told: a SIGTERM, and who else prints."""

import inspect
import signal
import threading
from typing import Any

from transformers import PrinterCallback, ProgressCallback, TrainerCallback
from transformers.trainer_callback import CallbackHandler


class SigtermWatch:
    """With `enable_jit_checkpoint`, a SIGTERM makes the Trainer save and end as if training were over."""

    def __init__(self) -> None:
        self.received = False

    def begin(self, args: Any) -> None:
        """The Trainer takes this handler away with its own, when training ends."""
        self.received, trainers = False, signal.getsignal(signal.SIGTERM)

        def handler(*details: Any) -> None:
            self.received = True
            if callable(trainers):
                trainers(*details)

        is_main_thread = threading.current_thread() is threading.main_thread()
        if getattr(args, "enable_jit_checkpoint", False) and callable(trainers) and is_main_thread:
            signal.signal(signal.SIGTERM, handler)


def silence_trainer() -> None:
    """Stop the Trainer's own bar and its printing of logs. A callback is not given the handler that calls it."""
    frame = inspect.currentframe()
    while frame and not isinstance(frame.f_locals.get("self"), CallbackHandler):
        frame = frame.f_back
    callbacks = frame.f_locals["self"].callbacks if frame else []
    for n, callback in enumerate(callbacks):
        if type(callback) in (PrinterCallback, ProgressCallback):
            if (bar := getattr(callback, "training_bar", None)) is not None:
                bar.close()
            callbacks[n] = TrainerCallback()  # the handler is in the middle of this list
