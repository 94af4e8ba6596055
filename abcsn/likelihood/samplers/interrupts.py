"""Let work finish that cannot safely be stopped halfway."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def interrupt_delayed() -> Iterator[None]:
    """Ctrl-C takes effect at the end of the block, or at once if it is pressed again."""
    default_handler, pressed = signal.default_int_handler, False
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGINT) is not default_handler:
        yield
        return

    def postpone(*_: object) -> None:
        nonlocal pressed
        pressed = True
        signal.signal(signal.SIGINT, default_handler)

    signal.signal(signal.SIGINT, postpone)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, default_handler)
    if pressed:
        raise KeyboardInterrupt
