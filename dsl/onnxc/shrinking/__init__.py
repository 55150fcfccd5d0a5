"""Makes a model as small as it can be while it still shows a fault: delta debugging.

`search` tries `candidates` with less `structure` or smaller `tensors`. `faults` says what it means
to show the fault, `commands` runs a `--check`, and `fixtures` writes the test block.
"""
