// Follows grammar/onnx.lark, which is the definition. This one is looser where that costs nothing.

const commas = (item) => optional(seq(item, repeat(seq(",", item)), optional(",")));
const slots = (item) => seq(optional(item), repeat(seq(",", optional(item))));
const anyOf = (items) => (items.length > 1 ? choice(...items) : items[0]);

// `//` divides where it follows an operand on the same line, and begins a comment anywhere else.
const FLOOR = alias(token.immediate(prec(1, /[ \t]*\/\//)), "//");
// Binary operators, loosest first. Unary ones, `**` and selectors follow.
const LEVELS = [["|"], ["^"], ["&"], ["==", "!=", "<", "<=", ">", ">="], ["+", "-"], ["*", "/", FLOOR, "%", "@"]];
const UNARY = LEVELS.length + 1;

module.exports = grammar({
  name: "onnxtxt",
  word: ($) => $.identifier,
  extras: ($) => [/\s/, $.comment],
  conflicts: ($) => [
    [$.type, $._name],
    [$.type],
    [$.import],
    [$.call],
    [$._primary, $.operator],
    [$._expression, $.literal],
  ],

  rules: {
    file: ($) => repeat(choice($.header, $.import, $.const, $.extern, $.definition, $.rule, $.test)),
    header: ($) => seq("<", commas($.field), ">"),
    import: ($) => seq("import", $._name, optional($.attributes), optional(seq("as", $._name))),
    const: ($) => seq("const", field("name", $._name), "=", $._expression),
    extern: ($) =>
      seq("extern", $.operator, optional($.attributes), $.parameters, "=>", $.parameters, optional($.annotation)),
    definition: ($) => seq(optional("def"), field("name", $._graph_name), optional($.attributes), $._graph_rest),
    rule: ($) =>
      seq("rule", field("name", $._name), optional($.attributes), $.parameters, "=>", $.parameters, $.body, "=>", $.body),
    test: ($) =>
      seq("test", $.string, repeat(choice($.attributes, $.matrix)), $.bindings, "=>", choice($.bindings, "reference", "error")),
    matrix: ($) => seq("for", $.axis, repeat(seq(",", $.axis))),
    axis: ($) => seq($._name, "in", choice($._name, $.array, seq("range", $.arguments))),
    bindings: ($) => seq("(", commas($.attribute), ")"),

    // A main graph is often called `test`.
    _graph_name: ($) => choice($._name, alias(choice("test", "import", "extern", "def", "rule", "const"), $.identifier)),
    graph: ($) => seq(field("name", $._name), $._graph_rest),
    _graph_rest: ($) =>
      seq(optional($.parameters), "=>", $.parameters, optional($.annotation), optional($.locals), $.body),
    parameters: ($) => seq("(", commas($.declaration), ")"),
    locals: ($) => seq("<", commas($.declaration), ">"),
    declaration: ($) =>
      seq(
        optional(choice($.type, "?")),
        field("name", $._name),
        repeat(seq(".", choice($._name, seq("{", $._expression, repeat(seq(",", $._expression)), optional(","), "}")))),
        optional(choice("?", "...")),
        optional(seq("=", choice($.data, $.list))),
        optional($.annotation),
      ),
    body: ($) => seq("{", repeat(choice($.node, $.update, $.yield, $.if, $.for, $.while)), "}"),

    update: ($) => seq(field("name", $._target_name), $.update_symbol, $._expression),
    update_symbol: () => choice("+=", "-=", "*=", "/=", token.immediate(prec(1, /[ \t]*\/\/=/)), "%=", "@=", "**=", "&=", "|=", "^="),
    yield: ($) => seq("yield", field("name", $._name), "=", $._expression),
    if: ($) => seq(optional("static"), "if", $._expression, $.body, optional(seq("else", choice($.body, $.if)))),
    for: ($) =>
      seq(optional("static"), "for", $._name, "in", $._expression, optional(seq("while", $._expression)), $.body),
    while: ($) => seq("while", $._expression, $.body),
    _target_name: ($) => choice($._name, alias(choice("if", "for", "while", "static", "yield"), $.identifier)),

    node: ($) => prec.right(seq(optional($.label), slots($.target), "=", $._expression, optional($.annotation))),
    label: ($) => seq("[", optional($._name), "]"),
    target: ($) =>
      choice(
        seq(optional($.type), field("name", $._target_name)),
        prec(-1, seq($.type, repeat(choice(seq(".", $._name), seq("[", $._expression, "]"))))),
      ),

    _expression: ($) => choice($._primary, $.number, $.literal, $.binary, $.unary),
    _primary: ($) => choice($._name, $.reference, $.call, $.group, $.array, $.member, $.index),
    binary: ($) =>
      choice(
        ...LEVELS.map((symbols, level) => prec.left(level + 1, seq($._expression, anyOf(symbols), $._expression))),
        prec.right(UNARY + 1, seq($._expression, "**", $._expression)),
      ),
    unary: ($) => prec(UNARY, seq(choice("-", "~"), $._expression)),
    group: ($) => seq("(", $._expression, ")"),
    array: ($) => seq("[", commas($._expression), "]"),
    literal: ($) => prec.dynamic(-1, seq($._primary, $.data)),
    member: ($) => seq($._primary, choice(seq(".", $._name), alias(token.immediate(/\.[0-9]+/), $.number))),
    // With nothing in it, it is the next node's label.
    index: ($) => seq($._primary, token.immediate("["), commas(choice($._expression, $.slice, "...")), "]"),
    slice: ($) =>
      prec.dynamic(1, seq(optional($._expression), ":", optional($._expression), optional(seq(":", optional($._expression))))),
    call: ($) => seq($.operator, choice(seq($.attributes, $.arguments), seq($.arguments, optional($.attributes)))),
    arguments: ($) => seq("(", slots(choice($._expression, $.named_operand)), ")"),
    named_operand: ($) => seq(field("name", $._name), "=", $._expression),
    operator: ($) => seq($._name, repeat(seq(".", $._name)), optional(seq(":", $._name))),

    attributes: ($) => seq("<", commas($.attribute), ">"),
    attribute: ($) =>
      seq(
        field("name", $._name),
        optional("?"),
        optional(seq(":", alias($.identifier, $.kind))),
        optional($.annotation),
        optional(seq("=", $._value)),
      ),
    _value: ($) => choice($._signed, $.string, $.reference, $.group, $.type, $.tensor, $.graph, $.list, $.message),
    reference: ($) => seq("@", $._name),
    list: ($) => seq("[", commas(choice($._value, $.pair)), "]"),
    pair: ($) => seq(choice($.string, seq(optional("-"), $.number)), ":", $._value),
    annotation: ($) => seq("@{", commas($.field), "}"),
    message: ($) => seq("{", commas($.field), "}"),
    field: ($) => seq(field("name", $.identifier), ":", $._value),

    tensor: ($) =>
      seq($.type, optional($._name), choice(seq(optional("="), $.data), seq(optional("="), $.external)), optional($.annotation)),
    external: ($) => seq("[", $.pair, repeat(seq(",", $.pair)), optional(","), "]"),
    data: ($) => seq("{", commas(choice($._signed, $.string, $.identifier, $.reference, $.group, $.field, "...")), "}"),
    _signed: ($) => choice($.number, seq("-", choice($.number, $.identifier))),

    type: ($) =>
      seq(
        field("name", $.identifier),
        optional(
          choice(
            seq("[", commas(choice($._expression, "?", "...")), "]"),
            seq("(", slots(choice($.type, $.string, $.dotted)), ")"),
          ),
        ),
      ),
    dotted: ($) => seq($.identifier, repeat1(seq(".", $._name))),

    _name: ($) => choice($.identifier, $.string),
    identifier: () => /[A-Za-z_][A-Za-z0-9_]*/,
    number: () => /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?|nan:0x[0-9a-fA-F]+/,
    string: () => /e?"([^"\\]|\\(.|\n))*"/,
    comment: () => /(#|\/\/)[^\n]*/,
  },
});
