"""Variational inference: one sweep, under the full prior or with point estimates."""
