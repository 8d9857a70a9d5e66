"""`susiemix coloc`: its flags and its work."""

from argparse import ArgumentParser

from susiemix_ppl.cli.flags import Flags
from susiemix_ppl.errors import InputError


def add_arguments(command: ArgumentParser) -> None:
    for name in ("first", "second"):
        command.add_argument(
            name, help="an output folder, a saved result or an eQTL Catalogue lbf_variable file"
        )
    add = command.add_argument_group("the prior probability that a variant affects").add_argument
    add("--p1", type=float, metavar="X", help="only the first trait (1e-4)")
    add("--p2", type=float, metavar="X", help="only the second (1e-4)")
    add("--p12", type=float, metavar="X", help="both (5e-6)")


def run(flags: Flags) -> str:
    """What to print."""
    raise InputError("coloc is not available yet. Give lbf.tsv to R's coloc.bf_bf.")
