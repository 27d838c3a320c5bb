// Looks inside the packaged extension. VS Code itself is not run here.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { runInNewContext } from "node:vm";

import { buildSync } from "esbuild";

import { grammar } from "../vscode/grammar";
import manifest from "../vscode/package.json";

const VSCODE = join(__dirname, "../vscode");

function packaged(path: string): string {
  const args = ["-p", join(VSCODE, "hill.vsix"), `extension/${path}`];
  return execFileSync("unzip", args, { encoding: "utf8" });
}

/** Activates the extension against stand-ins for VS Code and its client library. */
async function activate(path: string, start: () => void): Promise<string[]> {
  const seen: string[] = [];
  const vscode = {
    commands: { registerCommand: () => undefined },
    window: { showErrorMessage: (message: string) => seen.push(message) },
    workspace: {
      onDidChangeConfiguration: () => undefined,
      getConfiguration: () => new Map([["path", path]]),
    },
  };
  class LanguageClient {
    start = start;
    constructor(_id: string, _name: string, server: { command: string; args: string[] }) {
      seen.push([server.command, ...server.args].join(" "));
    }
  }
  const entryPoints = [join(VSCODE, "extension.ts")];
  const [{ text }] = buildSync({ entryPoints, format: "cjs", write: false }).outputFiles;
  const module = { exports: { activate: (context: object) => Promise.resolve(context) } };
  runInNewContext(text, { module, require: () => ({ ...vscode, LanguageClient }) });
  await module.exports.activate({ subscriptions: [] });
  return seen;
}

void test("the .vsix holds every file that its manifest names", () => {
  const { languages, grammars } = manifest.contributes;
  assert.deepEqual(JSON.parse(packaged(grammars[0].path)), grammar);
  assert.equal(grammars[0].scopeName, grammar.scopeName);
  assert.match(packaged(languages[0].configuration), /lineComment/);
  assert.doesNotMatch(packaged(manifest.main), /require\("vscode-languageclient/);
});

void test("the extension starts `hill lsp`, or says why it cannot", async () => {
  assert.deepEqual(await activate("", () => undefined), ["hill lsp"]);
  const [command, message] = await activate("/opt/hill", () => assert.fail("not found"));
  assert.equal(command, "/opt/hill lsp");
  assert.match(message, /set hill\.path/);
});
