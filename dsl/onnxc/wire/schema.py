"""The fields of ONNX's messages. A test holds this table to the installed onnx's descriptors."""

from __future__ import annotations

from functools import cache

from onnxc.support.records import NamedTuple

# Each field is `number:name:kind`; `*` marks a repeated one and `!` a member of a oneof.
_MESSAGES = {
    "Model": """1:ir_version:int64 8:opset_import:OperatorSetId* 2:producer_name:string
        3:producer_version:string 4:domain:string 5:model_version:int64 6:doc_string:string
        7:graph:Graph 14:metadata_props:StringStringEntry* 20:training_info:TrainingInfo*
        25:functions:Function* 26:configuration:DeviceConfiguration*""",
    "Graph": """1:node:Node* 2:name:string 5:initializer:Tensor* 15:sparse_initializer:SparseTensor*
        10:doc_string:string 11:input:ValueInfo* 12:output:ValueInfo* 13:value_info:ValueInfo*
        14:quantization_annotation:TensorAnnotation* 16:metadata_props:StringStringEntry*""",
    "Function": """1:name:string 4:input:string* 5:output:string* 6:attribute:string*
        11:attribute_proto:Attribute* 7:node:Node* 10:domain:string 13:overload:string
        9:opset_import:OperatorSetId* 8:doc_string:string 12:value_info:ValueInfo*
        14:metadata_props:StringStringEntry*""",
    "Node": """1:input:string* 2:output:string* 3:name:string 4:op_type:string 7:domain:string
        8:overload:string 5:attribute:Attribute* 6:doc_string:string
        9:metadata_props:StringStringEntry* 10:device_configurations:NodeDeviceConfiguration*""",
    "Attribute": """1:name:string 21:ref_attr_name:string 13:doc_string:string 20:type:AttributeType
        2:f:float 3:i:int64 4:s:bytes 5:t:Tensor 6:g:Graph 22:sparse_tensor:SparseTensor 14:tp:Type
        7:floats:float* 8:ints:int64* 9:strings:bytes* 10:tensors:Tensor* 11:graphs:Graph*
        23:sparse_tensors:SparseTensor* 15:type_protos:Type*""",
    "ValueInfo": """1:name:string 2:type:Type 3:doc_string:string
        4:metadata_props:StringStringEntry*""",
    "Tensor": """1:dims:int64* 2:data_type:int32 3:segment:Tensor.Segment 4:float_data:float*
        5:int32_data:int32* 6:string_data:bytes* 7:int64_data:int64* 8:name:string
        12:doc_string:string 9:raw_data:bytes 13:external_data:StringStringEntry*
        14:data_location:DataLocation 10:double_data:double* 11:uint64_data:uint64*
        16:metadata_props:StringStringEntry*""",
    "Tensor.Segment": "1:begin:int64 2:end:int64",
    "SparseTensor": "1:values:Tensor 2:indices:Tensor 3:dims:int64*",
    "Type": """1:tensor_type:Type.Tensor! 4:sequence_type:Type.Sequence! 5:map_type:Type.Map!
        9:optional_type:Type.Optional! 8:sparse_tensor_type:Type.SparseTensor!
        7:opaque_type:Type.Opaque! 6:denotation:string""",
    "Type.Tensor": "1:elem_type:int32 2:shape:TensorShape",
    "Type.SparseTensor": "1:elem_type:int32 2:shape:TensorShape",
    "Type.Sequence": "1:elem_type:Type",
    "Type.Optional": "1:elem_type:Type",
    "Type.Map": "1:key_type:int32 2:value_type:Type",
    "Type.Opaque": "1:domain:string 2:name:string",
    "TensorShape": "1:dim:TensorShape.Dimension*",
    "TensorShape.Dimension": "1:dim_value:int64! 2:dim_param:string! 3:denotation:string",
    "OperatorSetId": "1:domain:string 2:version:int64",
    "StringStringEntry": "1:key:string 2:value:string",
    "TensorAnnotation": "1:tensor_name:string 2:quant_parameter_tensor_names:StringStringEntry*",
    "TrainingInfo": """1:initialization:Graph 2:algorithm:Graph
        3:initialization_binding:StringStringEntry* 4:update_binding:StringStringEntry*""",
    "DeviceConfiguration": "1:name:string 2:num_devices:int32 3:device:string*",
    "NodeDeviceConfiguration": """1:configuration_id:string 2:sharding_spec:ShardingSpec*
        3:pipeline_stage:int32""",
    "ShardingSpec": """1:tensor_name:string 2:device:int64*
        3:index_to_device_group_map:IntIntListEntry* 4:sharded_dim:ShardedDim*""",
    "IntIntListEntry": "1:key:int64 2:value:int64*",
    "ShardedDim": "1:axis:int64 2:simple_sharding:SimpleShardedDim*",
    "SimpleShardedDim": "1:dim_value:int64! 2:dim_param:string! 3:num_shards:int64",
}


class AttributeKind(NamedTuple):
    number: int
    field: str


# By the word that the text uses for each kind. A list's word is its item's with an `s`.
ATTRIBUTE_KINDS = {
    "float": AttributeKind(1, "f"),
    "int": AttributeKind(2, "i"),
    "string": AttributeKind(3, "s"),
    "tensor": AttributeKind(4, "t"),
    "graph": AttributeKind(5, "g"),
    "sparse_tensor": AttributeKind(11, "sparse_tensor"),
    "type_proto": AttributeKind(13, "tp"),
    "floats": AttributeKind(6, "floats"),
    "ints": AttributeKind(7, "ints"),
    "strings": AttributeKind(8, "strings"),
    "tensors": AttributeKind(9, "tensors"),
    "graphs": AttributeKind(10, "graphs"),
    "sparse_tensors": AttributeKind(12, "sparse_tensors"),
    "type_protos": AttributeKind(14, "type_protos"),
}
ATTRIBUTE_WORDS = {kind.number: word for word, kind in ATTRIBUTE_KINDS.items()}

ENUMS = {
    "AttributeType": {
        "UNDEFINED": 0,
        **{word.upper(): number for number, word in ATTRIBUTE_WORDS.items()},
    },
    "DataLocation": {"DEFAULT": 0, "EXTERNAL": 1},
}

# Pairs that the text writes as `key: value`.
PAIR_MESSAGES = ("StringStringEntry", "OperatorSetId")

VARINT, FIXED64, DELIMITED, FIXED32 = 0, 1, 2, 5
_WIRE_TYPES = {
    "float": FIXED32,
    "double": FIXED64,
    **dict.fromkeys(("int32", "int64", "uint64", *ENUMS), VARINT),
}


class Field(NamedTuple):
    number: int
    name: str
    kind: str
    wire_type: int
    is_repeated: bool
    in_oneof: bool
    is_message: bool


@cache
def fields_of(message: str) -> dict[str, Field]:
    fields = {}
    for entry in _MESSAGES[message].split():
        number, name, marked = entry.split(":")
        kind = marked.rstrip("*!")
        wire_type = _WIRE_TYPES.get(kind, DELIMITED)
        marks = ("*" in marked, "!" in marked, kind in _MESSAGES)
        fields[name] = Field(int(number), name, kind, wire_type, *marks)
    return fields
