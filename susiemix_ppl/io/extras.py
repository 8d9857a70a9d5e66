"""Libraries that only some formats need."""

from importlib import import_module
from typing import Any

from susiemix_ppl.errors import InputError


def optional(module: str, extra: str = "formats") -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"This needs {module}, which cannot be imported ({error}). From the source folder, "
            f'run: pip install ".[{extra}]"'
        ) from None
