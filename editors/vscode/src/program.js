// Finds the onnxc command of the workspace, and runs it.

const { execFile } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const vscode = require("vscode");

const [SCRIPTS, FILE] = process.platform === "win32" ? ["Scripts", "onnxc.exe"] : ["bin", "onnxc"];
const ENVIRONMENTS = [".venv", "venv", "env", ".conda"];
const MISSING =
  'onnxc was not found. In a clone of onnxc, run `pip install ".[lsp,view]"` with the Python of ' +
  "this workspace, or give the path of the command in the setting onnxc.path.";

/** @typedef {{status: number, out: string, err: string}} Outcome */

function folders() {
  return (vscode.workspace.workspaceFolders ?? []).map((each) => each.uri.fsPath);
}

/** A path in a setting starts from the first folder of the workspace. @param {string} given */
function resolved(given) {
  const [root = "."] = folders();
  const full = given
    .replace(/^\$\{workspaceFolder\}/, () => root)
    .replace(/^~(?=[\\/])/, os.homedir());
  return path.resolve(root, full);
}

/** @param {string} name */
function onPath(name) {
  const searched = (process.env.PATH ?? "").split(path.delimiter).filter(path.isAbsolute);
  return searched.map((each) => path.join(each, name));
}

/** Beside the interpreter that is selected in the Python extension, if that is installed. */
async function besideInterpreter() {
  const python = await vscode.extensions.getExtension("ms-python.python")?.activate();
  const interpreter = python?.environments?.getActiveEnvironmentPath().path ?? "";
  if (!path.isAbsolute(interpreter)) return [];
  return [FILE, path.join(SCRIPTS, FILE)].map((each) => path.join(path.dirname(interpreter), each));
}

/** Throws what to do if there is none. */
async function find() {
  const given = vscode.workspace.getConfiguration("onnxc").get("path", "");
  const named = /[\\/]/.test(given)
    ? [resolved(given)]
    : [...onPath(given), ...onPath(`${given}.exe`)];
  const local = folders().flatMap((root) =>
    ENVIRONMENTS.map((each) => path.join(root, each, SCRIPTS, FILE)),
  );
  const candidates = given ? named : [...(await besideInterpreter()), ...local, ...onPath(FILE)];
  const found = candidates.find((each) => fs.existsSync(each) && fs.statSync(each).isFile());
  if (found) return found;
  throw new Error(given ? `The setting onnxc.path names ${given}, which does not exist.` : MISSING);
}

/** `-I` and `--allow-dir`, from the settings. */
function searchFlags() {
  const settings = vscode.workspace.getConfiguration("onnxc");
  /** @param {string} flag @param {string} key */
  const flags = (flag, key) => settings.get(key, []).flatMap((each) => [flag, resolved(each)]);
  return [...flags("-I", "includeDirs"), ...flags("--allow-dir", "allowDirs")];
}

/** The folder from which the command line would be used on a file. @param {vscode.Uri} uri */
function projectOf(uri) {
  const folder = vscode.workspace.getWorkspaceFolder(uri)?.uri.fsPath;
  return (
    folder ?? (uri.scheme === "file" ? path.dirname(uri.fsPath) : (folders()[0] ?? os.homedir()))
  );
}

/** With no shell, so that a name stays a name.
 * @param {string[]} words @param {{cwd?: string, input?: string, signal?: AbortSignal}} options
 * @returns {Promise<Outcome>} */
async function run(words, { input = "", ...options }) {
  const command = await find();
  return new Promise((resolve, reject) => {
    const child = execFile(
      command,
      [...words, ...searchFlags()],
      { ...options, maxBuffer: 2 ** 28 },
      (error, out, err) => {
        if (error && typeof error.code !== "number") reject(error);
        else resolve({ status: Number(error?.code ?? 0), out, err });
      },
    );
    child.stdin?.on("error", () => {}); // it may end without reading
    child.stdin?.end(input);
  });
}

/** @param {unknown} error */
function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

module.exports = { find, messageOf, projectOf, run, searchFlags };
