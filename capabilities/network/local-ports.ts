// Servers of this machine that a command may expect to find on its own localhost.
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { isLocalhost, listeningPorts } from "../../sandbox/network/addresses.ts";
import type { Host, Session } from "../host.ts";
import { configuredHosts, parseEntry, standingRules } from "./hosts.ts";

const MIRROR_SETTING =
  /(?:registry|index.url|goproxy|mirror)\w{0,40}\W{1,8}https?:\/\/(?:\S{1,200}@)?(?:localhost|127\.0\.0\.1):(\d+)/gi;
const LOCAL_PORT = /(?:localhost|127\.0\.0\.1|::1)\W{1,4}(?:\(127\.0\.0\.1\), )?(?:port[ =])?(\d{2,5})\b/g;
const NO_ROUTE =
  /Could not resolve host|Temporary failure in name resolution|EAI_AGAIN|ENETUNREACH|Network is unreachable/i;

const portsIn = (text: string, pattern: RegExp) => Array.from(text.matchAll(pattern), ([, port]) => Number(port));

/** Package mirrors on this machine. A connection to one is still asked about. */
export function mirrorPorts({ env, project }: Host): number[] {
  const files = [
    ...[project.userHome, project.root].map((folder) => join(folder, ".npmrc")),
    ...[".config/pip/pip.conf", ".pip/pip.conf"].map((name) => join(project.userHome, name)),
  ].map((path) => {
    try {
      const stat = statSync(path, { throwIfNoEntry: false });
      return stat?.isFile() && stat.size < 2 ** 16 ? readFileSync(path, "utf8") : "";
    } catch {
      return "";
    }
  });
  return portsIn([...Object.entries(env).map((pair) => pair.join("=")), ...files].join("\n"), MIRROR_SETTING);
}

export function grantedPorts(session: Session): number[] {
  const rules = standingRules(session).flatMap((key) => /^host:(localhost:\d+)$/.exec(key)?.[1] ?? []);
  return [...configuredHosts(session.host), ...rules].flatMap((entry) => {
    const to = parseEntry(entry);
    return to && isLocalhost(to.host) ? to.port : [];
  });
}

/** Explains failures that never came to the proxy. */
export function hintsFor(output: string): string[] {
  const hints: string[] = [];
  if (NO_ROUTE.test(output))
    hints.push(
      "The sandbox has no DNS and no direct route: a program gets out only by honouring HTTPS_PROXY " +
        "(for Node's fetch, set NODE_USE_ENV_PROXY=1). SSH does not.",
    );
  const named = /refused|(Failed to|Could ?n.t) connect/i.test(output) ? portsIn(output, LOCAL_PORT) : [];
  const listening = named.length ? listeningPorts() : undefined;
  const port = named.find((one) => listening?.has(one));
  if (port)
    hints.push(
      `The sandbox has its own localhost. For the server on this machine, ask with request_access {"port": ${port}}.`,
    );
  return hints;
}
