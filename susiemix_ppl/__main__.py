"""`python -m susiemix_ppl` is the `susiemix` command."""

from susiemix_ppl.cli import as_process

if __name__ == "__main__":
    raise SystemExit(as_process())
