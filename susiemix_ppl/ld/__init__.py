"""LD as an object of its own, free of any trait: its storage and its spectrum."""
