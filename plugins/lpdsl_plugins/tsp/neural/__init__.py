"""Neural dynamic programming for any `Program`. Nothing here but `tours` knows of the travelling salesman."""
