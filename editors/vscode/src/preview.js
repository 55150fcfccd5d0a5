// The page beside a source. It follows the edits, and each side follows the other's selection.

const path = require("node:path");
const vscode = require("vscode");
const { Page } = require("./pages");
const program = require("./program");

/** @type {Map<vscode.TextDocument, vscode.WebviewPanel>} */
const panels = new Map();

/** @param {vscode.TextDocument} document */
function openPreview(document) {
  const open = panels.get(document);
  if (open) return open.reveal(undefined, true);
  const name = path.basename(document.fileName);
  const place = { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true };
  const panel = vscode.window.createWebviewPanel("onnxc.preview", `Preview ${name}`, place);
  panels.set(document, panel);
  panel.onDidDispose(() => panels.delete(document));
  /** @type {Page} */
  const page = new Page(panel, () => jobFor(document), [
    vscode.workspace.onDidChangeTextDocument(
      (event) => event.document === document && page.refresh(),
    ),
    // It may be a file that this one imports.
    vscode.workspace.onDidSaveTextDocument(
      (each) => each !== document && each.languageId === "onnxtxt" && page.refresh(),
    ),
    vscode.workspace.onDidCloseTextDocument((each) => each === document && panel.dispose()),
    vscode.window.onDidChangeTextEditorSelection(({ textEditor, kind, selections }) => {
      const isUsers =
        kind === vscode.TextEditorSelectionChangeKind.Mouse ||
        kind === vscode.TextEditorSelectionChangeKind.Keyboard;
      if (textEditor.document === document && isUsers)
        panel.webview.postMessage(cursorAt(document, selections[0].active));
    }),
    panel.webview.onDidReceiveMessage(({ isReady, span }) => {
      if (isReady) panel.webview.postMessage({ previewOf: name });
      if (span) select(document, span);
    }),
  ]);
}

/** The text comes on standard input, since it may not be saved. @param {vscode.TextDocument} document */
function jobFor(document) {
  const project = program.projectOf(document.uri);
  const cwd = document.uri.scheme === "file" ? path.dirname(document.uri.fsPath) : project;
  return { words: ["-", "-I", project], cwd, input: document.getText() };
}

/** The page counts code points, and one for each line break. @param {string} text */
function lengthOf(text) {
  return [...text.replaceAll("\r\n", "\n")].length;
}

/** @param {vscode.TextDocument} document @param {vscode.Position} cursor */
function cursorAt(document, cursor) {
  /** @param {vscode.Position} end */
  const offsetOf = (end) =>
    lengthOf(document.getText(new vscode.Range(new vscode.Position(0, 0), end)));
  const word = document.getWordRangeAtPosition(cursor);
  return {
    offset: offsetOf(word?.start ?? cursor),
    lineEnd: offsetOf(document.lineAt(cursor).range.end),
    word: word ? document.getText(word) : "",
  };
}

/** @param {vscode.TextDocument} document @param {[number, number]} span */
function select(document, span) {
  const points = [...document.getText().replaceAll("\r\n", "\n")];
  const [start, end] = span.map((offset) => {
    const lines = points.slice(0, offset).join("").split("\n");
    return new vscode.Position(lines.length - 1, lines[lines.length - 1].length);
  });
  for (const editor of vscode.window.visibleTextEditors.filter(
    (each) => each.document === document,
  )) {
    editor.selection = new vscode.Selection(start, end);
    editor.revealRange(editor.selection, vscode.TextEditorRevealType.InCenterIfOutsideViewport);
  }
}

module.exports = { openPreview };
