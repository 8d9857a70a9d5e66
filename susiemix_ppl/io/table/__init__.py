"""Delimited text and Parquet as users save them, whatever the table holds."""
