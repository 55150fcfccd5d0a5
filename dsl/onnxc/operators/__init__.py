"""What operators take and give.

`registry` finds an operator's `signature`, and `inference` gives a node's types: `constraints`
checks the element types, and `shapes/`, `control_flow`, `ml` and `microsoft/` infer shapes. What
has no function there goes to onnx's inference (`upstream`, `native`). `checks/` refuses what a
runtime would. `table` stores the usual signatures, and `dispatch` imports a rule at its first use.
`defaults`, `choices`, `traits` and `versions` hold the facts that schemas lack.
"""
