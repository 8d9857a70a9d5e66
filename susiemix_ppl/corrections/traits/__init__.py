"""Several traits as independent channels on one LD."""
