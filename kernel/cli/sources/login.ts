import { rmSync } from "node:fs";
import type { BrowserContext, Request } from "playwright-core";
import type { Project } from "../../../capabilities/host.ts";
import { changeSites, readSites, requireSite, sourceFiles } from "../../../capabilities/sources/sites.ts";
import { MwkError } from "../../../sandbox/errors.ts";
import { parseUrl } from "../../../sandbox/network/addresses.ts";
import { keepSessionCookies, launch } from "./browser.ts";
import { withProfile } from "./server.ts";

const SAVE_EVERY_MS = 500;
/** What a page needs to draw its text. Images, frames and beacons are left out. */
const NEEDED = new Set(["script", "stylesheet", "xhr", "fetch"]);

export interface LoginOptions {
  headless?: boolean;
  /** Origins that the site's pages may load from, besides those that are seen now. */
  loads: string[];
}

function originOfPage(request: Request): string | undefined {
  try {
    return parseUrl(request.frame().url())?.origin;
  } catch {
    return undefined;
  }
}

async function untilFinished(context: BrowserContext): Promise<void> {
  const saving = setInterval(() => keepSessionCookies(context).catch(() => {}), SAVE_EVERY_MS);
  await new Promise((resolve) => {
    context.on("close", resolve);
    process.stdin.once("data", resolve);
    process.once("SIGINT", resolve);
  });
  clearInterval(saving);
}

/** Opens the site for the person to log in, and adds it. Returns the origins that its pages may load from. */
export function login(project: Project, url: URL, options: LoginOptions, say: (text: string) => void) {
  const { headless = false } = options;
  if (!headless && process.platform === "linux" && !process.env.DISPLAY && !process.env.WAYLAND_DISPLAY)
    throw new MwkError("config", "There is no display for the browser. Use ssh -X, or --headless with a sign-in link.");
  return withProfile(project, async () => {
    const known = readSites(project.home).find(({ origin }) => origin === url.origin);
    const loads = new Set([...(known?.loads ?? []), ...options.loads]);
    const context = await launch(project, headless);
    try {
      context.on("request", (request) => {
        const from = parseUrl(request.url())?.origin;
        const isNeeded = NEEDED.has(request.resourceType()) && originOfPage(request) === url.origin;
        if (isNeeded && from && from !== url.origin) loads.add(from);
      });
      const page = context.pages()[0] ?? (await context.newPage());
      await page.goto(url.href, { waitUntil: headless ? "networkidle" : "commit" }).catch((error) => {
        throw new MwkError("failed", `Cannot open ${url.origin}: ${/net::\w+/.exec(error)?.[0] ?? "no answer"}.`);
      });
      if (!headless) {
        say("Log in, and open a typical page. Then close the window, or press Enter here.");
        await untilFinished(context);
      }
      await keepSessionCookies(context).catch(() => {});
    } finally {
      await context.close();
    }
    const site = { origin: url.origin, loads: [...loads].sort() };
    changeSites(project.home, (sites) => [...sites.filter(({ origin }) => origin !== site.origin), site]);
    return site.loads;
  });
}

/** Takes a site off the list, and deletes its cookies and storage. The last one takes the whole profile with it. */
export function logout(project: Project, url: URL): Promise<void> {
  requireSite(readSites(project.home), url);
  changeSites(project.home, (sites) => sites.filter(({ origin }) => origin !== url.origin));
  return withProfile(project, async () => {
    if (readSites(project.home).length === 0)
      return rmSync(sourceFiles(project.home).profile, { recursive: true, force: true });
    const context = await launch(project, true, []);
    try {
      const devtools = await context.newCDPSession(await context.newPage());
      await devtools.send("Storage.clearDataForOrigin", { origin: url.origin, storageTypes: "all" });
    } finally {
      await context.close();
    }
  });
}
