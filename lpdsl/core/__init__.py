"""The values that every stage shares: labels, indexes, sparse rows, problems and solutions."""
