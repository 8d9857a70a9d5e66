"""The `susiemix` command. Nothing heavy is imported until the arguments are known to be good."""

import gc
import sys
from collections.abc import Sequence

from susiemix_ppl.cli.arguments import parser
from susiemix_ppl.errors import SMALLER, InputError

DONE, FAILED, BAD_INPUT = 0, 1, 2


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    from susiemix_ppl.cli.commands import run

    try:
        return DONE if run(arguments) else FAILED
    except InputError as error:
        status, message = BAD_INPUT, str(error)
    except MemoryError:
        status, message = BAD_INPUT, f"The problem is too large for memory. {SMALLER}"
    except OSError as error:
        status, message = FAILED, f"The run failed: {error}"
    except KeyboardInterrupt:
        status, message = FAILED, "Interrupted."
    sys.stderr.write(f"susiemix: {message}\n")
    return status


def as_process() -> int:
    """`main`, without the collector going over and over the objects that imports make."""
    gc.set_threshold(100_000)
    status = main()
    gc.freeze()
    return status
