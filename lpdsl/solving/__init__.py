"""Solving problems without blocks or definitions, and checking every answer."""
