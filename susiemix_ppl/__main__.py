"""`python -m susiemix_ppl` is the `susiemix` command."""

from susiemix_ppl.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
