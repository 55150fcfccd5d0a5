"""The typed graph, on which the checker and every pass work. It needs neither onnx nor numpy.

`graph` has models, graphs and nodes, and `tensors` their constants. `types` is what is known of a
value, with `sizes` and `size_cases` for symbolic shapes. `editing` finds uses and copies graphs,
`fresh_names` names new values, and `origins` leads back to the text.
"""
