// Reads pages, one at a time, in a browser that may reach only the site being read.
import { setTimeout as sleep } from "node:timers/promises";
import type { BrowserContext, Page } from "playwright-core";
import type { Project } from "../../../capabilities/host.ts";
import type { Reading } from "../../../capabilities/sources/operations.ts";
import { readSites, requireSite, type Site } from "../../../capabilities/sources/sites.ts";
import { untilAborted } from "../../../capabilities/waiting.ts";
import { MwkError } from "../../../sandbox/errors.ts";
import { keepSessionCookies, launch } from "./browser.ts";
import { extract } from "./extract.ts";

const TIMEOUT_MS = 45_000;
/** A page counts as drawn after this long without a request, or after `MAX_SETTLE_MS` if it never rests. */
const QUIET_MS = 250;
const MAX_SETTLE_MS = 5000;
const IDLE_MS = 5 * 60_000;

/** The read in progress. Outside one, the browser reaches nothing. */
interface Visit {
  /** Where the page itself may be, and where its parts may come from. */
  pages: string[];
  parts: string[];
  frameId?: string;
  leftFor?: string;
  blocked: Set<string>;
}

export class Reader {
  private browser?: { context: BrowserContext; hosts: string };
  private visit?: Visit;
  private queue: Promise<unknown> = Promise.resolve();
  private readonly idle = setTimeout(() => this.inTurn(() => this.close()), IDLE_MS).unref();

  constructor(private readonly project: Project) {}

  inTurn<T>(work: () => Promise<T>): Promise<T> {
    const turn = this.queue.then(work);
    this.queue = turn.catch(() => {}).then(() => this.idle.refresh());
    return turn;
  }

  async close(): Promise<void> {
    await this.browser?.context.close();
    this.browser = undefined;
  }

  async read(url: URL, origins: string[], signal: AbortSignal): Promise<Reading> {
    signal.throwIfAborted();
    const sites = readSites(this.project.home);
    for (const origin of [url.origin, ...origins]) requireSite(sites, new URL(origin));
    const context = await this.open(sites);
    const loads = sites.filter(({ origin }) => origins.includes(origin)).flatMap((site) => site.loads);
    const visit: Visit = { pages: origins, parts: [...origins, ...loads], blocked: new Set() };
    const [kept] = context.pages();
    const page = await context.newPage();
    const timeout = AbortSignal.timeout(TIMEOUT_MS);
    try {
      const { frameTree } = await (await context.newCDPSession(page)).send("Page.getFrameTree");
      visit.frameId = frameTree.frame.id;
      this.visit = visit;
      const stopped = untilAborted(AbortSignal.any([signal, timeout])).then(() => Promise.reject(new Error()));
      const shown = await Promise.race([load(page, url, sites), stopped]);
      if (!visit.leftFor) return { page: { ...shown, blocked: [...visit.blocked].slice(0, 10) } };
    } catch (error) {
      signal.throwIfAborted();
      // The browser's own message may quote a redirect.
      const cause = timeout.aborted ? "it took too long" : /net::\w+|Download/.exec(String(error))?.[0];
      const words = cause === "Download" ? "it is a file to download" : (cause ?? "the browser gave no text");
      if (!visit.leftFor) throw new MwkError("failed", `Cannot read that page of ${url.origin}: ${words}.`);
    } finally {
      this.visit = undefined;
      await Promise.allSettled(context.pages().map((open) => open !== kept && open.close()));
      await keepSessionCookies(context).catch(() => {});
    }
    const { leftFor = "" } = visit;
    if (sites.some(({ origin }) => origin === leftFor)) return { leftFor };
    const remedy = `If the login has expired, the person can renew it with: mwk sources login ${url.origin}`;
    throw new MwkError("denied", `Stopped: the page redirects to ${leftFor}, which is not a granted site. ${remedy}`);
  }

  private async open(sites: Site[]): Promise<BrowserContext> {
    const hosts = sites.flatMap(({ origin, loads }) => [origin, ...loads]).map((origin) => new URL(origin).hostname);
    if (this.browser?.hosts === hosts.join() && this.browser.context.browser()?.isConnected())
      return this.browser.context;
    await this.close();
    const context = await launch(this.project, true, hosts);
    try {
      await this.intercept(context);
    } catch (error) {
      await context.close();
      throw error;
    }
    this.browser = { context, hosts: hosts.join() };
    return context;
  }

  /** For the whole browser, frames and workers included. Playwright's own routes do not see redirects. */
  private async intercept(context: BrowserContext): Promise<void> {
    const devtools = await context.browser()?.newBrowserCDPSession();
    if (!devtools) throw new MwkError("config", "This playwright-core is too old. Install the latest.");
    devtools.on("Fetch.requestPaused", ({ requestId, request, resourceType, frameId }) => {
      const { visit } = this;
      const { origin, host } = new URL(request.url);
      const isPage = resourceType === "Document" && frameId === visit?.frameId;
      const isAllowed = (isPage ? visit?.pages : visit?.parts)?.includes(origin);
      if (visit && !isAllowed && isPage) visit.leftFor ??= origin;
      else if (!isAllowed) visit?.blocked.add(host);
      const sent = isAllowed
        ? devtools.send("Fetch.continueRequest", { requestId })
        : devtools.send("Fetch.failRequest", { requestId, errorReason: "BlockedByClient" });
      sent.catch(() => {});
    });
    await devtools.send("Fetch.enable");
  }
}

async function load(page: Page, url: URL, sites: Site[]) {
  const cookies = await page.context().cookies();
  const network = { status: 200, open: 0, lastAt: Date.now() };
  const count = (change: number) => () => Object.assign(network, { open: network.open + change, lastAt: Date.now() });
  page.on("request", count(1)).on("requestfinished", count(-1)).on("requestfailed", count(-1));
  page.on("response", (response) => {
    if (response.request().isNavigationRequest() && response.frame() === page.mainFrame())
      network.status = response.status();
  });
  await page.goto(url.href, { waitUntil: "domcontentloaded", timeout: 0 });
  const isBusy = () => network.open > 0 || Date.now() - network.lastAt < QUIET_MS;
  for (const deadline = Date.now() + MAX_SETTLE_MS; isBusy() && Date.now() < deadline; ) await sleep(20);
  const origins = sites.map(({ origin }) => origin);
  return { ...(await extract(page, origins, cookies)), status: network.status };
}
