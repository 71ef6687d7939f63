// Starts the machine's Chromium on the profile.
import { createRequire } from "node:module";
import type { BrowserContext, BrowserType } from "playwright-core";
import type { Project } from "../../../capabilities/host.ts";
import { sourceFiles } from "../../../capabilities/sources/sites.ts";
import { findProgram } from "../../../sandbox/bubblewrap/programs.ts";
import { makeFolder } from "../../../sandbox/disk.ts";
import { MwkError, toFailure } from "../../../sandbox/errors.ts";
import { builtFile } from "../../../sandbox/paths.ts";

const BROWSERS = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "microsoft-edge"];
const MAC_FOLDER = "/Applications/Google Chrome.app/Contents/MacOS";
const FLAGS = [
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--no-first-run",
  "--disable-quic",
  // Pages behind a login are not left on disk.
  "--disk-cache-dir=/dev/null",
];
/** The browser gets no provider key. */
const KEPT_VARIABLES = /^(PATH|HOME|TMPDIR|TZ|LANG|LC_.*|DISPLAY|WAYLAND_DISPLAY|XAUTHORITY|XDG_.*|.*_proxy)$/i;
const SESSION_COOKIE_SECONDS = 30 * 86_400;

/** Fails, and says what to install, unless a browser can be started. */
export function findBrowser({ writable }: Project): { chromium: BrowserType; executablePath: string } {
  const executablePath =
    BROWSERS.map((name) => findProgram(name, { path: process.env.PATH, writable })).find(Boolean) ??
    findProgram("Google Chrome", { path: MAC_FOLDER, writable });
  if (!executablePath) throw new MwkError("config", "No Chromium or Chrome is on PATH. Install one.");
  const load = createRequire(builtFile("mwk.cjs"));
  try {
    return { chromium: load("playwright-core").chromium, executablePath };
  } catch {
    throw new MwkError("config", 'This needs playwright-core beside mwk. Run "npm install -g playwright-core".');
  }
}

/** With `hosts`, no other name resolves, which holds for sockets and prefetches too. */
export async function launch(project: Project, headless: boolean, hosts?: string[]): Promise<BrowserContext> {
  const { chromium, executablePath } = findBrowser(project);
  const { profile } = sourceFiles(project.home);
  makeFolder(profile);
  const variables = Object.entries(process.env).filter(([name]) => KEPT_VARIABLES.test(name));
  const proxies = variables.flatMap(([name, value = ""]) => {
    const url = value.includes("://") ? value : `http://${value}`;
    return /^(https?|all)_proxy$/i.test(name) && URL.canParse(url) ? new URL(url).hostname : [];
  });
  const exceptions = [...(hosts ?? []), ...proxies].map((host) => `, EXCLUDE ${host.replace(/^\[|\]$/g, "")}`);
  try {
    return await chromium.launchPersistentContext(profile, {
      executablePath,
      headless,
      args: hosts ? [...FLAGS, `--host-resolver-rules=MAP * ~NOTFOUND${exceptions.join("")}`] : FLAGS,
      env: Object.fromEntries(variables),
      // Chromium refuses to start its sandbox as root.
      chromiumSandbox: process.getuid?.() !== 0,
      acceptDownloads: false,
      serviceWorkers: "block",
      viewport: headless ? undefined : null,
      handleSIGINT: false,
      handleSIGTERM: false,
      handleSIGHUP: false,
    });
  } catch (error) {
    const { message } = toFailure(error);
    const cause = /\[err\] (.*(?:FATAL|ERROR).*)/.exec(message)?.[1] ?? message.split("\n")[0];
    throw new MwkError("failed", `${executablePath} did not start: ${cause}`);
  }
}

/** Chromium drops a cookie without an expiry when it closes, and the login with it. */
export async function keepSessionCookies(context: BrowserContext): Promise<void> {
  const fleeting = (await context.cookies()).filter(({ expires }) => expires < 0);
  const expires = Date.now() / 1000 + SESSION_COOKIE_SECONDS;
  // One that Chromium will not take back must not cost the others.
  await Promise.allSettled(fleeting.map((cookie) => context.addCookies([{ ...cookie, expires }])));
}
