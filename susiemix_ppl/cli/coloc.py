"""`susiemix coloc`: its flags and its work."""

import sys
from argparse import ArgumentParser
from pathlib import Path

import susiemix_ppl as smx
from susiemix_ppl.cli.flags import Flags

_LIKELY, _SHOWN = 0.9, 10


def add_arguments(command: ArgumentParser) -> None:
    for name in ("first", "second"):
        command.add_argument(
            name, help="an output folder, a saved result or an eQTL Catalogue lbf_variable file"
        )
    add = command.add_argument_group(
        "the prior probability that a variant affects; any of these gives the answers of R's coloc"
    ).add_argument
    add("--p1", type=float, metavar="X", help="only the first trait (1e-4)")
    add("--p2", type=float, metavar="X", help="only the second (1e-4)")
    add("--p12", type=float, metavar="X", help="both (5e-6, or learned from 30 pairs or more)")


def run(flags: Flags) -> str:
    """What to print: the likeliest shared signals, or why nothing could be compared."""
    options = flags.take("first", "second", "out", "overwrite", "p1", "p2", "p12")
    flags.refuse_the_rest()
    table = smx.coloc(**options)
    sys.stderr.write(f"Wrote {Path(options['out'], 'report.html')} and coloc.tsv beside it.\n")
    tested, others = table[table["H4"].notna()], table[table["H4"].isna()]
    likely = tested[tested["H4"] > _LIKELY]
    lines = [
        f"{len(tested):,} pair(s) of signals compared. H4 is over {_LIKELY} for {len(likely):,}, "
        f"and rests on a tentative signal for {likely['tentative'].sum():,} of those."
    ]
    lines += filter(None, [table.attrs["prior"]])
    if len(tested):
        best = tested.nlargest(_SHOWN, "H4").filter(regex="^(locus|lead|H3|H4|tentative)")
        lines.append(best.round(3).to_string(index=False))
        lines += tested.loc[best.index, "note"].loc[lambda notes: notes != ""].unique()[:3].tolist()
    if len(others):
        lines.append(f"{len(others):,} row(s) say why there is no comparison, such as:")
        for status in others["status"].value_counts().index[:3]:
            row = others[others["status"] == status].iloc[0]
            loci = " and ".join(map(str, row.filter(like="locus").dropna()))
            lines.append(f"  {loci}: {row['note']}")
    return "\n".join(lines)
