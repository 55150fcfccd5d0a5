"""The IR to protobuf's bytes (`encode`) and back (`decode`), losing nothing.

`types` does so for types, and `references` edits the fields that stay encoded. `held` and
`shape_inputs` decide which tensors' data stays in a model, and `bulky_notes` which notes.
`fast_messages` cuts up the usual nodes and value_infos for the decoder.
"""
