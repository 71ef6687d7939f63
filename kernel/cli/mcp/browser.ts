import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import type { Browser } from "../../../capabilities/mcp/oauth.ts";
import { MwkError } from "../../../sandbox/errors.ts";

const WAIT_MINUTES = 5;

/** Listens on this machine, while `work` runs, for the browser to come back from a login page. */
export async function withBrowser<T>(
  port: number,
  print: (line: string) => void,
  work: (browser: Browser) => Promise<T>,
): Promise<T> {
  const listener = createServer().listen(port, "127.0.0.1");
  await once(listener, "listening").catch(() => {
    throw new MwkError("config", `Port ${port} is taken. Free it, or choose another callbackPort.`);
  });
  const redirectUrl = `http://127.0.0.1:${(listener.address() as AddressInfo).port}/callback`;
  const visit: Browser["visit"] = (page, state) =>
    new Promise((resolve, reject) => {
      if (!/^https?:$/.test(page.protocol))
        throw new MwkError("denied", "The server's login page is not a web address.");
      const late = new MwkError("failed", `No login came within ${WAIT_MINUTES} minutes. Try again.`);
      setTimeout(reject, WAIT_MINUTES * 60_000, late).unref();
      listener.on("request", ({ url = "" }, response) => {
        const query = URL.parse(url, redirectUrl)?.searchParams;
        response.setHeader("content-type", "text/plain");
        if (query?.get("state") !== state) return response.writeHead(400).end("This is not the login that mwk began.");
        return response.end("You can close this page and go back to mwk.", () => resolve(query));
      });
      print(`To log in, open:\n${page.href}`);
    });
  try {
    return await work({ redirectUrl, visit });
  } finally {
    listener.close().closeAllConnections();
  }
}
