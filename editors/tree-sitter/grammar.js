// Follows grammar/onnx.lark, which is the definition. This one is looser where that costs nothing.

const commas = (item) => optional(seq(item, repeat(seq(",", item)), optional(",")));
const slots = (item) => seq(optional(item), repeat(seq(",", optional(item))));

module.exports = grammar({
  name: "onnxtxt",
  word: ($) => $.identifier,
  extras: ($) => [/\s/, $.comment],
  conflicts: ($) => [[$.type, $._name], [$.type]],

  rules: {
    file: ($) => repeat(choice($.header, $.import, $.extern, $.definition, $.test)),
    header: ($) => seq("<", commas($.field), ">"),
    import: ($) => seq("import", $._name, optional(seq("as", $._name))),
    extern: ($) =>
      seq("extern", $.operator, optional($.attributes), $.parameters, "=>", $.parameters, optional($.annotation)),
    definition: ($) => seq(optional("def"), field("name", $._graph_name), optional($.attributes), $._graph_rest),
    test: ($) => seq("test", $.string, optional($.attributes), $.bindings, "=>", $.bindings),
    bindings: ($) => seq("(", commas($.attribute), ")"),

    // A main graph is often called `test`.
    _graph_name: ($) => choice($._name, alias(choice("test", "import", "extern", "def"), $.identifier)),
    graph: ($) => seq(field("name", $._name), $._graph_rest),
    _graph_rest: ($) =>
      seq(optional($.parameters), "=>", $.parameters, optional($.annotation), optional($.locals), $.body),
    parameters: ($) => seq("(", commas($.declaration), ")"),
    locals: ($) => seq("<", commas($.declaration), ">"),
    declaration: ($) =>
      seq(
        optional(choice($.type, "?")),
        field("name", $._name),
        optional(choice("?", "...")),
        optional(seq("=", choice($.data, $.list))),
        optional($.annotation),
      ),
    body: ($) => seq("{", repeat($.node), "}"),

    node: ($) => prec.right(seq(optional($.label), slots($.target), "=", $._expression, optional($.annotation))),
    label: ($) => seq("[", optional($._name), "]"),
    target: ($) => seq(optional($.type), field("name", $._name)),
    _expression: ($) => choice($._name, $.number, $.reference, $.call, $.binary, $.negation, $.group, $.array),
    binary: ($) =>
      choice(
        prec.left(1, seq($._expression, choice("+", "-"), $._expression)),
        prec.left(2, seq($._expression, choice("*", "/", "@"), $._expression)),
      ),
    negation: ($) => prec(3, seq("-", $._expression)),
    group: ($) => seq("(", $._expression, ")"),
    array: ($) => seq("[", commas($._expression), "]"),
    call: ($) => seq($.operator, choice(seq($.attributes, $.arguments), seq($.arguments, optional($.attributes)))),
    arguments: ($) => seq("(", slots($._expression), ")"),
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
    _value: ($) => choice($._signed, $.string, $.reference, $.type, $.tensor, $.graph, $.list, $.message),
    reference: ($) => seq("@", $._name),
    list: ($) => seq("[", commas(choice($._value, $.pair)), "]"),
    pair: ($) => seq($.string, ":", $._value),
    annotation: ($) => seq("@{", commas($.field), "}"),
    message: ($) => seq("{", commas($.field), "}"),
    field: ($) => seq(field("name", $.identifier), ":", $._value),

    tensor: ($) =>
      seq($.type, optional($._name), choice(seq(optional("="), $.data), seq(optional("="), $.external)), optional($.annotation)),
    external: ($) => seq("[", $.pair, repeat(seq(",", $.pair)), optional(","), "]"),
    data: ($) => seq("{", commas(choice($._signed, $.string, $.identifier, $.field, "...")), "}"),
    _signed: ($) => choice($.number, seq("-", choice($.number, $.identifier))),

    type: ($) =>
      seq(
        field("name", $.identifier),
        optional(
          choice(
            seq("[", commas(choice($._name, $._signed, "?")), "]"),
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
