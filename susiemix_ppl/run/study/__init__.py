"""Many loci as one run, which can be cut off anywhere and resumed."""
