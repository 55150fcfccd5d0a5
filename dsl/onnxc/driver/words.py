"""The words that editors highlight and offer. None of them is reserved."""

from onnxc.syntax.keywords import CONTROL_WORDS, KEYWORDS
from onnxc.syntax.parsing.lexer import FLOOR_DIVISION
from onnxc.tensors.elements import BY_NAME
from onnxc.wire.schema import ATTRIBUTE_KINDS

CONSTRUCTORS = [word for word, terminal in KEYWORDS.items() if terminal == "CONSTRUCTOR"]
ITEM_KEYWORDS = [*(word for word in KEYWORDS if word not in (*CONSTRUCTORS, "as")), "const"]
STATEMENT_KEYWORDS = [word for word in CONTROL_WORDS if word not in ("const", "in")]
# The first are keywords only before a name; the others wherever they are not plainly values.
BEFORE_NAME = [*ITEM_KEYWORDS, "as", "static", "yield"]
BEFORE_OPERAND = [word for word in CONTROL_WORDS if word not in BEFORE_NAME]
ELEMENTS = [name for name in BY_NAME if name != "undefined"]
TYPES = [*ELEMENTS, *CONSTRUCTORS]
KINDS = [word for word in ATTRIBUTE_KINDS if word not in TYPES]
CONSTANTS = ["true", "false", "inf", "nan"]

_NAME = r"[A-Za-z_]\w*"
# Not a comparison. A signature's attributes may have no values, and the first may be a line down.
_ATTRIBUTES = r'<\s*(?:$|>|(?:\w+|"[^"]*")\s*(?:=(?!=)|[:?>]|@\{|,[\w\s,?]*[>:]))'
# Regular expressions that Python and TextMate read alike, in the order in which they are tried.
PATTERNS = {
    "floor": FLOOR_DIVISION,
    "comment": r"(?:#|//).*",
    "string": r'(?:\be)?"(?:[^"\\]|\\[\s\S])*"',
    "keyword": (
        rf'\b(?:{"|".join(BEFORE_NAME)})\b(?=\s+[A-Za-z_"])'
        rf'|(?<!\.)\b(?:{"|".join(BEFORE_OPERAND)})\b(?=\s*(?:[\w"(\[{{~]|[-@][\w("]))'
    ),
    "number": r"\bnan:0x[0-9a-fA-F]+|(?:\b\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?",
    "constant": rf"\b(?:{'|'.join(CONSTANTS)})\b",
    # `seq` is also the commonest name of a size.
    "type": rf"\b(?:{'|'.join(TYPES + KINDS)})\b(?<!\bseq)|\bseq(?=\s*\()",
    "reference": rf"(?<![\w)\]])@{_NAME}",
    "function": rf"\b{_NAME}(?:\.{_NAME})*(?::{_NAME})?(?=\s*(?:\(|{_ATTRIBUTES}))",
    "operator": r"=>|\.\.\.|[!<>]=|(?<=\S )[<>](?= )|[-+*/%@=&|^~]",
}
