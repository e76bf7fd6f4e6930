"""A plain function as a node."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .errors import InputError
from .message import Message
from .node import Node


class Function(Node):
    """Calls `function(message, **settings)`, which may return messages, nothing, or an array for `data`.

    def louder(message, factor=2.0):
        return factor * message["data"]
    """

    def __init__(self, function: Callable[..., Any], /, **settings: Any) -> None:
        self.function, self._settings = function, settings
        self._bind(settings, partial=False)

    def process(self, message: Message) -> Iterable[Message] | Message | None:
        result = self.function(message, **self._settings)
        return (
            message.derive(**{**message.arrays, "data": result}) if isinstance(result, np.ndarray) else result
        )

    def check_change(self, name: str, value: Any) -> Any:
        self._bind({name: value}, partial=True)
        return value

    def change(self, name: str, value: Any) -> None:
        self._settings[name] = self.check_change(name, value)

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self._settings)

    def _bind(self, settings: dict[str, Any], partial: bool) -> None:
        signature = inspect.signature(self.function)
        try:
            (signature.bind_partial if partial else signature.bind)(None, **settings)
        except TypeError as error:
            raise InputError(
                f"{getattr(self.function, '__name__', 'the function')}{signature}: {error}"
            ) from None
