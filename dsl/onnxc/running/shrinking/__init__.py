"""Makes a model as small as it can be while it still shows a fault."""
