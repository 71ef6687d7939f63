import { spawnSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { MODEL, write } from "../../support/world.ts";
import { flowWorld, ref, sh } from "./support.ts";

const MARKUP = `</td></title><img src=x onerror="document.title='run'"><script>document.title='run'<\\script>`;

test("the audit page shows graph, timeline, approvals and spend in Chromium, with users' text as text", async ({
  skip,
}) => {
  const executablePath = spawnSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).stdout.trim();
  skip(!executablePath, "chromium is not installed");
  const w = flowWorld({
    nodes: {
      ask: { use: "model", model: MODEL, prompt: "hi" },
      loud: sh("cat >&2; exit 1", { with: { text: ref("nodes.ask") }, optional: true }),
    },
    benchmark: { [MARKUP]: { measure: ["ask"], passed: ref("nodes.loud") } },
  });
  const { runId } = await w.first([], { env: (await w.model([MARKUP])).env });
  await w.mwk(["audit", "--html", "run.html", "--run", runId]);
  await w.run([write("<img src=x>.txt", "x")]);
  await w.mwk(["audit", "--html", "session.html"]);

  const browser = await chromium.launch({ executablePath });
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  const requests = [];
  page.on("request", (request) => requests.push(request.url()));
  for (const [file, texts] of [
    ["run.html", [MARKUP, "Graph", "Timeline", "allowed by the person", MODEL, "Its script exited with 1"]],
    ["session.html", ["<img src=x>.txt", MODEL]],
  ]) {
    await page.goto(pathToFileURL(w.path(file)).href);
    const shown = await page.locator("body").innerText();
    for (const text of texts) expect(shown).toContain(text);
    expect([await page.locator("img, script").count(), await page.locator("svg rect").count()]).toEqual([0, 2]);
  }
  expect(requests).toHaveLength(2);
});
