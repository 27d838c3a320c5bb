// Starts the real `hill`, and opens its dashboard in the real Chromium.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { chromium } from "playwright-core";

/** @import {TestContext} from "node:test" */
/** @import {BrowserContextOptions, Page} from "playwright-core" */

export const SECRET = "hunter2-hunter2";
export const SHED = readFileSync(join(import.meta.dirname, "main.hill"), "utf8");
const HILL = process.env.HILL ?? join(import.meta.dirname, "../../target/debug/hill");
const PATIENCE = 60_000;

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
});
after(() => browser.close());

/** A folder with this program as `main.hill`. @param {TestContext} test @param {string} program */
export function project(test, program) {
  const cwd = mkdtempSync(join(tmpdir(), "hill-"));
  const options = { cwd, env: { PATH: process.env.PATH, HOME: cwd, SHED_KEY: SECRET } };
  /** @type {(() => Promise<unknown>)[]} */
  const stops = [];
  test.after(async () => {
    await Promise.all(stops.map((stop) => stop()));
    rmSync(cwd, { recursive: true });
  });
  /** @param {string} name @param {string} text */
  const write = (name, text) => writeFileSync(join(cwd, name), text);
  write("main.hill", program);
  return {
    write,
    /** @param {string[]} args */
    hill: (...args) => execFileSync(HILL, args, { ...options, encoding: "utf8", stdio: "pipe" }),
    /** @param {string[]} args */
    async serve(...args) {
      const child = spawn(HILL, [...args, "--dashboard", "0"], { ...options, stdio: ["ignore", "ignore", "pipe"] });
      const exit = once(child, "exit");
      stops.push(() => (child.kill("SIGKILL"), exit));
      let said = "";
      /** @type {string} */
      const url = await new Promise((resolve, reject) => {
        child.stderr.on("data", (text) => /Dashboard: (\S+)\n/.exec((said += text))?.slice(1).forEach(resolve));
        child.on("close", () => reject(new Error(said)));
      });
      return { url, exit };
    },
  };
}

/**
 * The test fails if the page throws, breaks its content security policy or asks another host.
 * @param {TestContext} test @param {string} url @param {BrowserContextOptions} [options]
 */
export async function visit(test, url, options) {
  const page = await browser.newPage(options);
  /** @type {string[]} */
  const faults = [];
  page.setDefaultTimeout(PATIENCE);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (line) => /Security Policy|Trusted/.test(line.text()) && faults.push(line.text()));
  page.on("request", (it) => new URL(it.url()).hostname !== "127.0.0.1" && faults.push(it.url()));
  test.after(async () => {
    await page.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(url);
  return page;
}

/** Waits for an element with this text. @param {Page} page @param {string} selector @param {string | RegExp} hasText */
export const sees = (page, selector, hasText) => page.locator(selector, { hasText }).first().waitFor();

/** @param {Page} page @param {string} name */
export const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
