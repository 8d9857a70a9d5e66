"""Benchmarks. Run `python -m validation.speed` on an idle machine."""
