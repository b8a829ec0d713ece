"""The ellipsoid method: the shape, the region that it searches, the search, and its proofs."""
