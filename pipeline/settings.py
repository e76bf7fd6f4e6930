"""Checks a node's settings against their annotations."""

from dataclasses import fields
from functools import cache
from pathlib import PurePath
from typing import Any, get_args, get_type_hints

import msgspec
import numpy as np

from .errors import InputError


@cache
def declared(cls: type) -> dict[str, Any]:
    """Each setting's name and annotated type."""
    hints = get_type_hints(cls, include_extras=True)
    return {field.name: hints[field.name] for field in fields(cls)}


def checked(cls: type, name: str, value: Any) -> Any:
    """`value` as the declared type of the setting `name`, if it is within the declared bounds."""
    annotation = declared(cls)[name]
    if isinstance(value, np.generic | np.ndarray) and annotation is not np.ndarray:
        value = value.tolist()
    elif isinstance(value, PurePath) and _takes_text(annotation):
        value = str(value)
    try:
        return msgspec.convert(value, annotation)
    except msgspec.ValidationError as error:
        reason = str(error).replace("`", "")
        raise InputError(f"{cls.__name__}: {name} cannot be {value!r}. {reason}") from None


def _takes_text(annotation: Any) -> bool:
    return annotation is str or any(map(_takes_text, get_args(annotation)))
