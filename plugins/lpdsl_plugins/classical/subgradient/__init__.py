"""Subgradient descent: on the oracle of a block, and on an exact penalty for an LP."""
