"""Cardinality constraints: the method `complementarity`, and valid bounds for the exact route."""
