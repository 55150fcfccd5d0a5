// Usage: node textmate_scopes.js SCOPE FILE. Prints each line's tokens as [start, end, scopes].
const fs = require("fs");
const path = require("path");
const extension = path.join(__dirname, "../editors/vscode");
const load = require("module").createRequire(path.join(extension, "package.json"));
const oniguruma = load("vscode-oniguruma");
const textmate = load("vscode-textmate");

const { grammars } = load("./package.json").contributes;
const files = Object.fromEntries(grammars.map((each) => [each.scopeName, each.path]));
files["source.python"] = "node_modules/tm-grammars/grammars/python.json";

const registry = new textmate.Registry({
  onigLib: oniguruma
    .loadWASM(fs.readFileSync(load.resolve("vscode-oniguruma/release/onig.wasm")))
    .then(() => oniguruma),
  loadGrammar: async (scope) => JSON.parse(fs.readFileSync(path.join(extension, files[scope]))),
  getInjections: (scope) => grammars.filter((each) => each.injectTo?.includes(scope)).map((each) => each.scopeName),
});

registry.loadGrammar(process.argv[2]).then((grammar) => {
  let state = textmate.INITIAL;
  const lines = fs.readFileSync(process.argv[3], "utf8").split("\n").map((line) => {
    const { tokens, ruleStack } = grammar.tokenizeLine(line, state);
    state = ruleStack;
    return tokens.map((token) => [token.startIndex, token.endIndex, token.scopes.join(" ")]);
  });
  console.log(JSON.stringify(lines));
});
