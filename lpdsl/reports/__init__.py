"""A solution in the model's own names: the `Result`, and the text and files made from it."""
