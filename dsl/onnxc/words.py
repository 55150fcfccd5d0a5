"""The words that editors highlight and offer. None of them is reserved."""

from onnxc.syntax.lexer import KEYWORDS
from onnxc.tensors.elements import BY_NAME
from onnxc.wire.schema import ATTRIBUTE_KINDS

CONSTRUCTORS = [word for word, terminal in KEYWORDS.items() if terminal == "CONSTRUCTOR"]
ITEM_KEYWORDS = [word for word in KEYWORDS if word not in (*CONSTRUCTORS, "as")]
ELEMENTS = [name for name in BY_NAME if name != "undefined"]
TYPES = [*ELEMENTS, *CONSTRUCTORS]
KINDS = [word for word in ATTRIBUTE_KINDS if word not in TYPES]
CONSTANTS = ["true", "false", "inf", "nan"]

_NAME = r"[A-Za-z_]\w*"
# Regular expressions that Python and TextMate read alike, in the order in which they are tried.
PATTERNS = {
    "comment": r"(?:#|//).*",
    "string": r'(?:\be)?"(?:[^"\\]|\\[\s\S])*"',
    "keyword": rf'\b(?:{"|".join(ITEM_KEYWORDS)}|as)\b(?=\s+[A-Za-z_"])',
    "number": r"\bnan:0x[0-9a-fA-F]+|(?:\b\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?",
    "constant": rf"\b(?:{'|'.join(CONSTANTS)})\b",
    "type": rf"\b(?:{'|'.join(TYPES + KINDS)})\b",
    "reference": rf"(?<![\w)\]])@{_NAME}",
    "function": rf"\b{_NAME}(?:\.{_NAME})*(?::{_NAME})?(?=\s*[(<])",
    "operator": r"=>|\.\.\.|[-+*/@=]",
}
