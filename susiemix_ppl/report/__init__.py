"""Plots, and the pages of a locus, a study and a colocalisation."""

from susiemix_ppl.report.coloc import coloc_html

__all__ = ["coloc_html"]
