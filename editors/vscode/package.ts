// Builds hill.vsix beside this file.

import { copyFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { createVSIX } from "@vscode/vsce";
import { buildSync } from "esbuild";

import { grammar } from "./grammar";

const here = (path: string): string => join(__dirname, path);

buildSync({
  entryPoints: [here("extension.ts")],
  outfile: here("dist/extension.js"),
  bundle: true,
  minify: true,
  platform: "node",
  target: "node18",
  external: ["vscode"],
});
writeFileSync(here("dist/hill.tmLanguage.json"), JSON.stringify(grammar, null, 2));
copyFileSync(here("../../LICENSE"), here("LICENSE"));
void createVSIX({
  cwd: __dirname,
  packagePath: here("hill.vsix"),
  dependencies: false,
  allowMissingRepository: true,
});
