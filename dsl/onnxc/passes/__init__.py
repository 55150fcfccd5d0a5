"""IR to IR, a file a pass. Each keeps the results, or raises `Untransformable`."""
