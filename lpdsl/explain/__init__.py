"""Why a model is infeasible or unbounded, and what its limits are worth, in the model's own names."""
