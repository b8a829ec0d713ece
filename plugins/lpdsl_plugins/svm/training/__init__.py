"""The algorithms that train one two-class machine when nothing else is in the model."""
