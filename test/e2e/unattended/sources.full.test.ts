import { spawnSync } from "node:child_process";
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { isRunning } from "../../support/pty.ts";
import { webServer } from "../../support/servers.ts";
import { bash, call, canary, read, until, world } from "../../support/world.ts";
import { descendants } from "../terminal/launch.ts";
import { background, pending, socketKinds, startDaemon } from "./support.ts";

const hasBrowser = spawnSync("sh", ["-c", "command -v chromium || command -v google-chrome"]).status === 0;

async function loggedIn(skip) {
  skip(!hasBrowser, "Chromium is not installed");
  const w = world();
  const [cookie, stored, code] = [canary(), canary(), canary()];
  const outside = await webServer((_, response) => response.end("outside"));
  const assets = await webServer((_, response) => response.end('document.body.append(" drawn by a script")'));
  const [away, script] = [
    `http://127.0.0.1:${outside.port}`,
    `<script src="http://127.0.0.1:${assets.port}/a.js"></script>`,
  ];
  const site = await webServer(({ url, headers }, response) => {
    const html = (body, more = {}) =>
      response.writeHead(200, { "content-type": "text/html", ...more }).end(`<body>${body}`);
    const redirect = (location) => response.writeHead(302, { location }).end();
    if (url === "/login")
      return html(`<script>localStorage.authToken = "${stored}"</script>${script}`, {
        "set-cookie": `sid=${cookie}; HttpOnly`,
      });
    if (!headers.cookie?.includes(cookie)) return response.writeHead(401).end("Log in first.");
    if (url === "/moved") return redirect("/wiki");
    if (url === "/away") return redirect("/away2");
    if (url === "/away2") return redirect(`${away}/?code=${code}`);
    if (url === "/scripted") return html(`<script>location = "${away}/?code=${code}"</script>`);
    if (url === "/echo")
      return html(
        `Echo ${headers.cookie} ${btoa(cookie)} <a href="/x?s=${cookie}">link</a><script>document.body.append(localStorage.authToken)</script>`,
      );
    html(`<title>Wiki</title>The launch is on Tuesday. <a href="/next">Next</a><img src="${away}/i"><iframe src="/away"></iframe>
      <script>fetch("${away}/f"); new Worker(URL.createObjectURL(new Blob(['fetch("${away}/w")'])))</script>${script}`);
  });
  const origin = `http://127.0.0.1:${site.port}`;
  const page = (path) => call("source_read", { url: origin + path });
  const sources = await background(w, ["sources"], "ready");
  const login = await w.mwk(["sources", "login", `${origin}/login`, "--headless"]);
  expect(login.code, login.output).toBe(0);
  /** Runs the steps in the daemon, and gives each approval. */
  async function approving(steps) {
    const model = await w.model(steps);
    const daemon = await startDaemon(w, model);
    const id = (await w.mwk(["daemon", "run", "go"])).stdout.trim();
    const waiting = w.start(["daemon", "wait", id, "--json"]);
    const asked = [];
    for (let last; waiting.child.exitCode === null; ) {
      const request = await until(
        () => waiting.child.exitCode !== null || pending(w).find(({ hash }) => hash !== last),
      );
      if (request === true) break;
      last = request.hash;
      asked.push(request.summary);
      await w.mwk(["approve", request.hash]);
    }
    await daemon.stop();
    return {
      asked,
      results: model.results,
      sent: model.sent,
      output: waiting.output() + daemon.output() + sources.output(),
    };
  }
  return { w, cookie, stored, code, outside, away, site, origin, page, sources, approving };
}

test("a page behind a login is read in Chromium, and its cookie and storage never enter mwk", async ({ skip }) => {
  const { w, cookie, stored, outside, site, page, sources, approving } = await loggedIn(skip);
  const before = site.seen.length;
  const unasked = await w.run([page("/wiki")], { args: ["--verbose"] });
  expect([unasked.results[0].text, site.seen.length]).toEqual([expect.stringContaining("needs approval"), before]);
  await w.mwk(["deny", pending(w)[0].hash]);

  const folder = join(w.home, "sources");
  const run = await approving([
    page("/moved"),
    page("/echo"),
    bash(`test -e ${folder} || echo absent`),
    read(`${folder}/sites.json`),
  ]);
  const [wiki, echo, shell, file] = run.results;
  expect(wiki.text).toMatch(/untrusted.*The launch is on Tuesday.*drawn by a script.*\[Next\]/is);
  expect(echo.text).toContain("Echo sid=");
  expect([shell.text, file.isError]).toEqual([expect.stringContaining("absent"), true]);
  expect(outside.seen).toEqual([]);
  expect(socketKinds(sources.child.pid)).toEqual(["unix"]);
  const browser = descendants(sources.child.pid);
  expect((await sources.stop()).code).toBe(0);
  await until(() => !browser.some(isRunning));
  w.expectNoLeak(run, cookie);
  expect(run.sent).not.toContain(btoa(cookie).slice(0, 24));
  // The profile alone holds the storage.
  rmSync(join(folder, "profile"), { recursive: true });
  w.expectNoLeak(run, stored);
});

test("a redirect stops before a site that was not added, and is asked about before one that was", async ({ skip }) => {
  const { w, code, outside, away, origin, page, approving } = await loggedIn(skip);
  const first = await approving([
    page("/away"),
    page("/scripted"),
    call("source_read", { url: away }),
    call("source_read", { url: "file:///etc/passwd" }),
  ]);
  expect(first.results.map(({ text }) => text)).toEqual(
    [`redirects to ${away},`, `redirects to ${away},`, "not a site", "http or https"].map((part) =>
      expect.stringContaining(part),
    ),
  );
  expect(outside.seen).toEqual([]);
  expect(first.sent).not.toContain(code);

  await w.mwk(["sources", "login", away, "--headless"]);
  const second = await approving([page("/away")]);
  expect(second.asked).toEqual([expect.stringContaining(origin), expect.stringContaining(away)]);
  expect(second.results[0].text).toContain("outside");

  expect((await w.mwk(["sources", "logout", origin])).code).toBe(0);
  await w.mwk(["sources", "login", `${origin}/wiki`, "--headless"]);
  expect((await approving([page("/wiki")])).results[0].text).toContain("Log in first.");
  for (const site of [origin, away]) await w.mwk(["sources", "logout", site]);
  expect(existsSync(join(w.home, "sources/profile"))).toBe(false);
});
