"""ONNX's messages as wire bytes.

Importing protobuf and onnx takes longer than most compilations, and building message objects costs
more than writing their bytes. So compiling and printing work on the wire format itself.
"""
