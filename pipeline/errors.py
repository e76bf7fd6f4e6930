"""The faults that users are told about."""

from collections.abc import Generator
from contextlib import contextmanager


class InputError(ValueError):
    """A fault in a file, device, option or setting. Its text names the cause and the way out."""


class NodeError(RuntimeError):
    """A node or source raised something unforeseen, which is this error's `__cause__`."""


def blame(name: str, error: BaseException) -> InputError | NodeError:
    """`error` under the name of the node that raised it."""
    if isinstance(error, InputError):
        return InputError(error if str(error).lower().startswith(f"{name.lower()}:") else f"{name}: {error}")
    return NodeError(f"{name} failed: {type(error).__name__}: {error}")


@contextmanager
def attributed(name: str) -> Generator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        raise blame(name, error) from error
