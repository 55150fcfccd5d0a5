// Binds the commands, the editor of .onnx files and the language server.

const vscode = require("vscode");
const { modelEditor } = require("./pages");
const { openPreview } = require("./preview");
const program = require("./program");
const { openReadable, registerReadable } = require("./readable");
const { Server } = require("./server");

/** @type {Server | undefined} */
let server;

/** What the server's lens calls. @param {vscode.OutputChannel} log @param {string} address @param {number} line */
async function runTest(log, address, line) {
  const document = await vscode.workspace.openTextDocument(vscode.Uri.parse(address));
  if (document.isDirty && !(await document.save())) return;
  const { status, out, err } = await vscode.window.withProgress(
    { location: vscode.ProgressLocation.Window, title: "Running the test" },
    () =>
      program.run(["test", document.uri.fsPath, "--line", `${line}`], {
        cwd: program.projectOf(document.uri),
      }),
  );
  log.replace(out + err);
  if (status) log.show(true);
  // Only the counts, since a message would turn a link in a test's title into a real one.
  const counts = out.match(/^\d+ passed.*$/m)?.[0] ?? "the test did not run";
  if (status) vscode.window.showErrorMessage(`onnxc: ${counts}`);
  else vscode.window.showInformationMessage(`onnxc: ${counts}`);
}

function activeModel() {
  const input = vscode.window.tabGroups.activeTabGroup.activeTab?.input;
  return input instanceof vscode.TabInputCustom ? input.uri : undefined;
}

/** @param {vscode.ExtensionContext} context */
exports.activate = async (context) => {
  const tests = vscode.window.createOutputChannel("onnxc tests");
  const own = new Server(vscode.window.createOutputChannel("onnxc"));
  server = own;
  const { registerCommand } = vscode.commands;
  context.subscriptions.push(
    tests,
    own.log,
    registerReadable(),
    vscode.window.registerCustomEditorProvider("onnxc.model", modelEditor),
    registerCommand("onnxc.restart", () => own.restart()),
    registerCommand("onnxc.runTest", (address, line) => runTest(tests, address, line)),
    registerCommand("onnxc.readable", (uri = activeModel()) => uri && openReadable(uri)),
    registerCommand("onnxc.preview", () => {
      const editor = vscode.window.activeTextEditor;
      if (editor) openPreview(editor.document);
    }),
    vscode.workspace.onDidOpenTextDocument((each) => own.notice(each)),
    vscode.workspace.onDidSaveTextDocument((each) => own.notice(each)),
    vscode.workspace.onDidChangeWorkspaceFolders(() => own.restartIfWanted()),
    vscode.workspace.onDidChangeConfiguration(
      (event) => event.affectsConfiguration("onnxc") && own.restartIfWanted(),
    ),
  );
  for (const document of vscode.workspace.textDocuments) own.notice(document);
  const python = await vscode.extensions.getExtension("ms-python.python")?.activate();
  const changes = python?.environments?.onDidChangeActiveEnvironmentPath(() =>
    own.restartIfWanted(),
  );
  if (changes) context.subscriptions.push(changes);
};

exports.deactivate = () => server?.stop();
