// Asks each highlighter what it makes of each character of some files.

import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import * as oniguruma from "vscode-oniguruma";
import * as textmate from "vscode-textmate";

import { grammar } from "../vscode/grammar";

/** The scope, group or capture of each UTF-16 unit of each line. */
export type Painting = string[][];

export const EDITORS = join(__dirname, "..");

export function linesOf(file: string): string[] {
  return readFileSync(file, "utf8").replace(/^\uFEFF/, "").replace(/\r?\n$/, "").split(/\r?\n/);
}

export async function paintWithTextMate(texts: string[][]): Promise<Painting[]> {
  await oniguruma.loadWASM(readFileSync(require.resolve("vscode-oniguruma/release/onig.wasm")));
  const registry = new textmate.Registry({ onigLib: Promise.resolve(oniguruma), loadGrammar });
  const loaded = await registry.loadGrammar(grammar.scopeName);
  if (!loaded) throw new Error("the grammar did not load");
  return texts.map((lines) => {
    let stack = textmate.INITIAL;
    return lines.map((line) => {
      const { tokens, ruleStack } = loaded.tokenizeLine(line, stack);
      stack = ruleStack;
      return tokens.flatMap(({ startIndex, endIndex, scopes }) =>
        Array<string>(endIndex - startIndex).fill(scopes[scopes.length - 1]));
    });
  });
}

function loadGrammar(): Promise<textmate.IRawGrammar> {
  return Promise.resolve(textmate.parseRawGrammar(JSON.stringify(grammar), "hill.json"));
}

/** Runs a script that leaves, for each file and line, a name for each byte in $PAINTING. */
function paintInEditor(editor: string, script: string, files: string[]): Painting[] {
  const folder = mkdtempSync(join(tmpdir(), "hill-"));
  const [list, painting] = [join(folder, "files"), join(folder, "painting")];
  try {
    writeFileSync(list, files.join("\n"));
    const args = ["-u", "NONE", "-i", "NONE", "-N", "-n", "-es", "-V1", "-S", script, "-c", "qa!"];
    const env = { ...process.env, FILES: list, PAINTING: painting, LC_ALL: "C.UTF-8" };
    execFileSync(editor, args, { cwd: EDITORS, env, stdio: "pipe", timeout: 600_000 });
    const paintings = JSON.parse(readFileSync(painting, "utf8")) as Painting[];
    return paintings.map((bytes, file) => linesOf(files[file]).map((line, row) => {
      const offset = (unit: number): number => Buffer.byteLength(line.slice(0, unit));
      return line.split("").map((_, unit) => bytes[row][offset(unit)]);
    }));
  } finally {
    rmSync(folder, { recursive: true });
  }
}

export function paintWithSyntaxFile(editor: string, files: string[]): Painting[] {
  return paintInEditor(editor, "tests/paint.vim", files);
}

export function paintWithTreeSitter(files: string[]): Painting[] {
  return paintInEditor("nvim", "tests/paint.lua", files);
}
