"""Readers: a file in, a plain table or array out. Nothing here matches, fits or writes."""
