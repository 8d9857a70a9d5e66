"""Functional annotations and prior weights, by variant or by interval."""
