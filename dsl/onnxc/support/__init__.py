"""What any program needs, with nothing of ONNX's language in it.

`limits` has the stated limits, `records` a quick `NamedTuple`, and `ordering` the one topological
sort. `stopping` handles Ctrl-C, `processes` runs what may crash in a second process, and `runtime`
is where onnxruntime's sessions get their options.
"""
