import * as z from "zod/mini";
import { MwkError } from "../../sandbox/errors.ts";
import { destinationOf } from "../../sandbox/network/upstream.ts";
import { channelOver, connectTo } from "../../sandbox/socket.ts";
import type { Call } from "../host.ts";
import { withinOrigins } from "../network/hosts.ts";
import { type Action, ask, type Family, type Operation } from "../operation.ts";
import { workspaceOf } from "../workspace.ts";
import type { SourceOperations, SourcePage } from "./contract.ts";
import { pageUrl, readSites, requireSite, sourceFiles } from "./sites.ts";

const MAX_SITES_IN_A_CHAIN = 5;

/** The sources process stops a page that leaves its site, and says where it was going. */
export type Reading = { page: SourcePage } | { leftFor: string };

const reading: Action<{ url: string }> = {
  capability: "sources",
  within(facts, scope) {
    const url = new URL(facts.url);
    return withinOrigins({ ...destinationOf(url), isSecure: url.protocol === "https:", isGranted: false }, scope);
  },
  rules({ url }) {
    const { origin } = new URL(url);
    const reason = `Pages of ${origin} would be opened as you, and the model would see what they show.`;
    return [ask("new-source", reason, { standing: `source:${origin}` })];
  },
  describe: ({ url }) => `Read ${url} in the logged-in browser`,
};

async function readThroughBrowser(url: string, call: Call): Promise<SourcePage> {
  const socket = await connectTo(sourceFiles(call.host.project.home).socket);
  if (!socket) throw new MwkError("config", 'The browser is not running. The person can start it with "mwk sources".');
  const channel = channelOver(socket, async () => {}, 'The "mwk sources" process has stopped.');
  try {
    for (const origins = [new URL(url).origin]; origins.length <= MAX_SITES_IN_A_CHAIN; ) {
      const request = { token: "", name: "read", args: { url, origins } };
      const answer = (await channel.call(request, { signal: call.signal })) as Reading;
      if ("page" in answer) return answer.page;
      // Only its origin is told: the rest of a redirect often carries a credential.
      await call.authorize("sources.read", reading, { url: `${answer.leftFor}/` });
      origins.push(answer.leftFor);
    }
    throw new MwkError("failed", `The page redirects across more than ${MAX_SITES_IN_A_CHAIN} sites.`);
  } finally {
    socket.destroy();
  }
}

const read: Operation<"sources.read", { url: string }> = {
  ...reading,
  args: z.strictObject({ url: z.string().check(z.maxLength(8192)) }),
  resolve(args, call) {
    const url = pageUrl(args.url);
    requireSite(readSites(call.host.project.home), url);
    return {
      facts: { url: url.href },
      async perform() {
        const [page] = await Promise.all([readThroughBrowser(url.href, call), workspaceOf(call.host).sync()]);
        return call.host.redacted(page);
      },
    };
  },
};

export default { "sources.read": read } satisfies Family<SourceOperations>;
