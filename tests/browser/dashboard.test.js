import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";

import { SECRET, SHED, press, project, sees, visit } from "./support.js";

const HEATER = '.output[data-name="heater"]';

test("an output shows its ladder, its limit and why", async (t) => {
  const { serve, hill } = project(t, SHED);
  const page = await visit(t, (await serve("run", "main.hill")).url);
  await sees(page, "#mode", "live");
  assert.ok(!page.url().includes("token"));
  hill("set", "temp", "12");
  await sees(page, `${HEATER} .wins`, "warm");
  assert.deepEqual(await page.locator(`${HEATER} .ladder .name`).allTextContents(), ["overheat", "warm"]);
  await sees(page, '.sense[data-name="temp"] .value', "12°C");

  await press(page, "Override heater");
  await page.getByLabel("Value").selectOption("false");
  await press(page, "Override");
  await sees(page, `${HEATER} .wins`, "override");
  await sees(page, `${HEATER} .loses`, "warm");
  await press(page, "Release heater");
  await sees(page, `${HEATER} .limit`, "min_off 10min");
  await press(page, "Why heater?");
  await sees(page, "dialog", /warm \(priority 50\) holds it at true/);
});

test("events start runs and plans, boards fade, and a person approves", async (t) => {
  const page = await visit(t, (await project(t, SHED).serve("run", "main.hill")).url);
  await sees(page, "#models", "0 of 200 calls");
  await press(page, "Emit ring");
  await sees(page, "#runs .steps", "ringing");
  const opacity = await page.locator(".board rect").getAttribute("opacity");
  await page.locator(`.board rect[opacity="${opacity}"]`).waitFor({ state: "detached" });

  await press(page, "Emit order");
  await page.getByLabel("Value").fill("ants");
  await press(page, "Emit");
  await sees(page, '.task.ready[data-name="pack"]', /pressure \d\.\d\d/);
  assert.equal(await page.locator(".plan .edge").count(), 3);
  await sees(page, ".approval", "A quote for ants");
  await press(page, "Approve ship.approve");
  await sees(page, "#activity", "approved: true");
});

test("it works by keyboard, keeps its focus, and says why a value is refused", async (t) => {
  const { url, exit } = await project(t, SHED).serve("run", "main.hill");
  const page = await visit(t, url);
  await sees(page, "#mode", "live");
  /** @param {string} name */
  const reach = async (name) => {
    for (let tabs = 0; (await page.evaluate(() => document.activeElement?.ariaLabel)) !== name; tabs++) {
      assert.ok(tabs < 100, `Tab never reaches ${name}`);
      await page.keyboard.press("Tab");
    }
    await page.waitForResponse(/api\/view/);
    await page.keyboard.press("Enter");
  };
  await reach("Set mode");
  await page.keyboard.type("x\n");
  await sees(page, "dialog [role=alert]", "mode has type int");
  await page.keyboard.press("Backspace");
  await page.keyboard.type("7\n");
  await sees(page, "#states", "7");
  await reach("Emergency stop");
  await page.keyboard.press("Enter");
  await sees(page, "#notice", "stopped, with every output safe");
  assert.deepEqual(await exit, [0, null]);
});

test("payloads stay text, and secrets stay hidden", async (t) => {
  const { serve, hill } = project(t, SHED);
  const page = await visit(t, (await serve("run", "main.hill")).url);
  await sees(page, "#mode", "live");
  const markup = "<img src=x onerror=alert(1)><em>";
  hill("set", "label", `${markup} ${SECRET}`);
  hill("emit", "order", `${markup} ${SECRET} ${SECRET}`);
  await sees(page, '.sense[data-name="label"]', `${markup} ***`);
  await sees(page, ".approval", `${markup} ***`);
  // A plan's title is cut short in the middle of the second one.
  await sees(page, ".plan", "*** ***...");
  await press(page, "Why ship?");
  await sees(page, "dialog", "began");
  assert.equal(await page.locator("main img, dialog img, em").count(), 0);
  assert.ok(!(await page.content()).includes(SECRET.slice(0, 4)));
});

test("without the token it only shows, and other sites get nothing", async (t) => {
  const { url } = await project(t, SHED).serve("run", "main.hill");
  const [address, token] = url.split("#token=");
  const page = await visit(t, address);
  await press(page, "Pause rules");
  await page.getByLabel("Token", { exact: true }).fill("wrong");
  await page.keyboard.press("Enter");
  await sees(page, "dialog", "That is not the token");
  await page.getByLabel("Token", { exact: true }).fill(token);
  await page.keyboard.press("Enter");
  await sees(page, "#mode", "paused");

  const other = createServer((_, response) => response.end("another site")).listen(0, "127.0.0.1");
  t.after(() => other.close());
  await once(other, "listening");
  const port = /** @type {import("node:net").AddressInfo} */ (other.address()).port;
  const stranger = await visit(t, `http://127.0.0.1:${port}/`);
  const read = (/** @type {string} */ url) => fetch(url, { mode: "no-cors" }).then(() => "read", () => "refused");
  assert.equal(await stranger.evaluate(read, `${address}api/view`), "refused");
});

test("a simulation plays at the chosen speed, with gaps in its history", async (t) => {
  const { serve, write } = project(t, SHED);
  write("day.csv", "t,temp\n0,20\n600,21\n7200,12\n7800,11\n");
  const page = await visit(t, (await serve("sim", "main.hill", "-i", "day.csv", "--speed", "0")).url);
  await sees(page, "#mode", "simulation");
  await press(page, "Emit ring");
  await sees(page, "#runs", "ringing");
  await sees(page, "header time", "00:00:00");
  await page.getByLabel("Speed").selectOption("3600");
  await sees(page, "#mode", "ended");
  await sees(page, "header time", "02:10:00");
  await sees(page, `${HEATER} .wins`, "warm");
  const line = await page.locator('[data-name="temp"] .trace').getAttribute("d");
  assert.equal(line?.replace(/[^ML]/g, ""), "MLML");
});

test("a recording plays, and cannot be changed", async (t) => {
  const lamp = "state on_: bool = false\noutput lamp: bool { safe false }\ninstinct shine { when on_; hold lamp = true }";
  const { serve, hill } = project(t, `${lamp}\naction light() { wait 300ms; on_ = true; wait 300ms }`);
  hill("run", "main.hill", "--call", "light()");
  const page = await visit(t, (await serve("replay", "main.hill", "--speed", "0")).url);
  await sees(page, "#mode", "recording");
  await sees(page, "#states", "false");
  assert.equal(await page.getByRole("button", { name: /Override|Emergency|Set/ }).count(), 0);
  await page.getByLabel("Speed").selectOption("1");
  await sees(page, "#mode", "stopped");
  await sees(page, "#activity", "lamp = true");
});

test("a thousand senses fit a phone, and can be searched", async (t) => {
  const senses = Array.from({ length: 1000 }, (_, at) => `sense probe_${at}: degC { stale 1h }\n`);
  const { serve, hill } = project(t, SHED + senses.join(""));
  const phone = { viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true };
  const page = await visit(t, (await serve("run", "main.hill")).url, phone);
  await press(page, "Emit ring");
  hill("emit", "order", "x".repeat(500));
  await sees(page, ".approval", "xxx");
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
  assert.equal(await page.locator(".sense").count(), 48);
  await page.getByLabel("Search 1,002 senses").fill("probe_987");
  hill("set", "probe_987", "21.5");
  await sees(page, ".sense .value", "21.5");
  assert.equal(await page.locator(".sense").count(), 1);
});
