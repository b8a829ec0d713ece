"""An optimization modeling language that reads like the mathematics."""
