// A .onnx file as readable source, in a document that cannot be edited.

const vscode = require("vscode");
const { watch } = require("./pages");
const program = require("./program");

const SCHEME = "onnxc-readable";
const ENDING = ".onnxtxt";

/** @param {vscode.Uri} model */
async function openReadable(model) {
  await vscode.window.showTextDocument(model.with({ scheme: SCHEME, path: model.path + ENDING }));
}

function registerReadable() {
  /** @type {vscode.EventEmitter<vscode.Uri>} */
  const changes = new vscode.EventEmitter();
  /** @type {Map<string, vscode.Disposable>} */
  const watchers = new Map();
  return vscode.Disposable.from(
    vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
      onDidChange: changes.event,
      async provideTextDocumentContent(uri) {
        const model = uri.with({ scheme: "file", path: uri.path.slice(0, -ENDING.length) });
        if (!watchers.has(uri.path))
          watchers.set(
            uri.path,
            watch(model, () => changes.fire(uri)),
          );
        const { status, out, err } = await program.run([model.fsPath, "--readable"], {
          cwd: program.projectOf(model),
        });
        if (status) throw new Error(err);
        return out;
      },
    }),
    vscode.workspace.onDidCloseTextDocument(({ uri }) => {
      if (uri.scheme !== SCHEME) return;
      watchers.get(uri.path)?.dispose();
      watchers.delete(uri.path);
    }),
  );
}

module.exports = { openReadable, registerReadable };
