"""Model to model. Each transform keeps the results, or raises `Untransformable`."""
