"""Numbers to bits and back for every element type, and tensor data in other files.

`elements` lists the types. Text: `literals`, `nested` and `values` read numbers, through `floats`,
`fast_floats` and `rounding`, and `spelling` writes them. Bytes: `storage` unpacks a TensorProto;
`external`, `relocation` and `digests` handle side files, and `weight_files` and `trees`
checkpoints. `random` draws elements, and `dtypes` names their types for NumPy.
"""
