// Starts the language server once a file needs it, and again when a setting changes.

const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");
const program = require("./program");

const NO_EXTRA =
  'The language server needs the extra "lsp". In a clone of onnxc, run `pip install ".[lsp,view]"`.';

class Server {
  /** @type {LanguageClient | undefined} */
  #client;
  #isWanted = false;
  #latest = Promise.resolve();

  /** @param {vscode.OutputChannel} log */
  constructor(log) {
    this.log = log;
  }

  /** Python that has no word of ONNX in it is no reason to start. @param {vscode.TextDocument} document */
  notice(document) {
    if (this.#isWanted) return;
    const hasFixtures = document.languageId === "python" && /\bonnxc\b/.test(document.getText());
    if (document.languageId === "onnxtxt" || hasFixtures) this.restart();
  }

  restartIfWanted() {
    if (this.#isWanted) this.restart();
  }

  /** One at a time, however fast the settings change. */
  restart() {
    this.#isWanted = true;
    this.#latest = this.#latest
      .then(() => this.#start())
      .catch((error) => void this.#complain(error));
  }

  async stop() {
    const client = this.#client;
    this.#client = undefined;
    if (client?.isRunning()) await client.dispose();
  }

  async #start() {
    await this.stop();
    // With no input the server ends at once, and says what it lacks.
    if ((await program.run(["lsp"], {})).err.includes("missing_tool")) throw new Error(NO_EXTRA);
    const command = await program.find();
    const documentSelector = ["file", "untitled"].flatMap((scheme) => [
      { language: "onnxtxt", scheme },
      { language: "python", scheme },
    ]);
    this.log.appendLine(`using ${command}`);
    this.#client = new LanguageClient(
      "onnxc",
      "onnxc",
      { command, args: ["lsp", ...program.searchFlags()] },
      {
        documentSelector,
        outputChannel: this.log,
        initializationOptions: { runTestCommand: "onnxc.runTest" },
      },
    );
    await this.#client.start();
    // Else it would be offered as a formatter of Python.
    this.#onlyForSources(this.#client);
  }

  /** @param {LanguageClient} client */
  #onlyForSources(client) {
    const formatting = client.getFeature("textDocument/formatting");
    formatting.clear();
    formatting.register({
      id: "onnxtxt",
      registerOptions: { documentSelector: [{ language: "onnxtxt" }] },
    });
  }

  /** @param {unknown} error */
  async #complain(error) {
    const choice = await vscode.window.showErrorMessage(
      program.messageOf(error),
      "Try Again",
      "Open Settings",
    );
    if (choice === "Try Again") this.restart();
    if (choice === "Open Settings")
      vscode.commands.executeCommand("workbench.action.openSettings", "onnxc.");
  }
}

module.exports = { Server };
