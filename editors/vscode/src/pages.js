// Keeps onnxc's page in a webview: of a .onnx file, or of a source as it is typed.

const fs = require("node:fs/promises");
const os = require("node:os");
const path = require("node:path");
const vscode = require("vscode");
const program = require("./program");

const PAUSE_MILLISECONDS = 300;

/** @typedef {{words: string[], cwd: string, input?: string}} Job */

class Page {
  #running = new AbortController();
  /** @type {NodeJS.Timeout | undefined} */
  #timer;

  /** @param {vscode.WebviewPanel} panel @param {() => Job} job @param {vscode.Disposable[]} watchers */
  constructor(panel, job, watchers) {
    this.webview = panel.webview;
    this.job = job;
    this.webview.options = { enableScripts: true, localResourceRoots: [] };
    this.webview.html = notice("Drawing…");
    const settings = vscode.workspace.onDidChangeConfiguration((event) => {
      if (event.affectsConfiguration("onnxc")) this.refresh();
    });
    panel.onDidDispose(() => {
      this.#cancel();
      vscode.Disposable.from(settings, ...watchers).dispose();
    });
    this.#draw(this.#running.signal);
  }

  refresh() {
    this.#cancel();
    this.#timer = setTimeout(() => this.#draw(this.#running.signal), PAUSE_MILLISECONDS);
  }

  #cancel() {
    clearTimeout(this.#timer);
    this.#running.abort();
    this.#running = new AbortController();
  }

  /** @param {AbortSignal} signal */
  async #draw(signal) {
    const html = await pageOf(this.job(), signal).catch((error) =>
      notice(program.messageOf(error)),
    );
    if (!signal.aborted) this.webview.html = html;
  }
}

/** @param {Job} job @param {AbortSignal} signal */
async function pageOf({ words, ...options }, signal) {
  const folder = await fs.mkdtemp(path.join(os.tmpdir(), "onnxc-"));
  try {
    const output = path.join(folder, "page.html");
    const { status, err } = await program.run([...words, "-o", output], { ...options, signal });
    return status ? notice(err) : await fs.readFile(output, "utf8");
  } finally {
    await fs.rm(folder, { recursive: true, force: true });
  }
}

/** @param {string} text */
function notice(text) {
  const policy = `<meta http-equiv="Content-Security-Policy" content="default-src 'none'">`;
  const lines = text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").split("\n");
  return `<!doctype html>${policy}${lines.map((each) => `<p>${each}</p>`).join("")}`;
}

/** Calls back when a file is written again. @param {vscode.Uri} uri @param {() => void} changed */
function watch(uri, changed) {
  const watcher = vscode.workspace.createFileSystemWatcher(
    new vscode.RelativePattern(vscode.Uri.joinPath(uri, ".."), "*"),
  );
  for (const event of [watcher.onDidChange, watcher.onDidCreate]) {
    event((each) => each.fsPath === uri.fsPath && changed());
  }
  return watcher;
}

/** @type {vscode.CustomReadonlyEditorProvider} */
const modelEditor = {
  openCustomDocument: (uri) => ({ uri, dispose() {} }),
  resolveCustomEditor({ uri }, panel) {
    const job = () => ({ words: [uri.fsPath], cwd: program.projectOf(uri) });
    /** @type {Page} */
    const page = new Page(panel, job, [watch(uri, () => page.refresh())]);
  },
};

module.exports = { Page, modelEditor, watch };
