const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const command = workspace.getConfiguration("onnxc").get("path");
  const documentSelector = [{ language: "onnxtxt" }];
  client = new LanguageClient("onnxc", "onnxc", { command, args: ["lsp"] }, { documentSelector });
  return client.start();
};

exports.deactivate = () => client?.stop();
