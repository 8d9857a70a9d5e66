"""What a source is asked for: one locus alone, or each of a study's."""

from dataclasses import dataclass, field

from susiemix_ppl.variants.region import Region


@dataclass(frozen=True)
class Request:
    """A locus. Without a `region`, it is every variant that the files share.

    Attributes
    ----------
    index
        The source's own handle, such as the row of a gene.
    has_users_edges
        Whether the user drew the region, which may then cut off its peak.
    """

    name: str
    region: Region | None
    index: int = 0
    has_users_edges: bool = field(default=False, kw_only=True)


@dataclass(frozen=True)
class Task(Request):
    """A locus of a study. `excluded` is a reason not to analyse it."""

    region: Region
    excluded: str = ""
    gene_start: int | None = None
