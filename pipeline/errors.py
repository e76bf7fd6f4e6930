"""The faults that users are told about."""


class InputError(ValueError):
    """A fault in a file, device, option or setting. Its text names the cause and the way out."""


class NodeError(RuntimeError):
    """A node or source raised something unforeseen, which is this error's `__cause__`."""
