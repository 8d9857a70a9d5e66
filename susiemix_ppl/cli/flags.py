"""No flag is ever ignored: each is given once, and is either taken by the command or refused."""

from argparse import Action, ArgumentError, BooleanOptionalAction, Namespace
from dataclasses import fields
from typing import Any

_FOR_SEVERAL = ". Several cohorts go in --cohorts TABLE, and several traits after --traits"


class Once(Action):
    """A flag with one value. Of two, argparse would keep the last without a word."""

    def __call__(self, parser: Any, namespace: Namespace, value: Any, flag: Any = None) -> None:
        if value == "":
            raise ArgumentError(self, "its value is empty")
        if (earlier := getattr(namespace, self.dest)) not in (None, value):
            cure = _FOR_SEVERAL if self.dest in {"sumstats", "genotypes"} else ""
            raise ArgumentError(
                self, f"given twice, as {earlier!r} and {value!r}. Give it once{cure}"
            )
        setattr(namespace, self.dest, value)


class Switch(BooleanOptionalAction):
    """--flag or --no-flag, but not both."""

    def __call__(self, parser: Any, namespace: Namespace, value: Any, flag: Any = None) -> None:
        Once.__call__(self, parser, namespace, not flag.startswith("--no-"))  # type: ignore[arg-type]


class Flags:
    """The flags that were given and are not yet taken."""

    def __init__(self, arguments: Namespace) -> None:
        self._left = {name: value for name, value in vars(arguments).items() if value is not None}

    def peek(self, name: str) -> Any:
        return self._left.get(name)

    def take(self, *names: str) -> dict[str, Any]:
        return {name: self._left.pop(name) for name in names if name in self._left}

    def build(self, kind: Any, **more: Any) -> Any:
        """A dataclass, from the flags that are named after its fields."""
        return kind(**self.take(*(field.name for field in fields(kind))), **more)

    def refuse(self, *names: str, when: str) -> None:
        from susiemix_ppl.run.sources.inputs import refuse

        refuse(self.take(*names), when)

    def refuse_the_rest(self) -> None:
        self.refuse(*self._left, when="in this command")
