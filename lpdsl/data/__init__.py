"""Reading sets, tables and params from files, from tables written in a model, and from Python data."""
