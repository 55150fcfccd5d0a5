"""The typed graph, on which the checker and every pass work. It needs neither onnx nor numpy."""
