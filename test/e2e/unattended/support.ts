import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { request } from "node:http";
import { ClientFactory, JsonRpcTransportFactory } from "@a2a-js/sdk/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { onTestFinished } from "vitest";
import { ApprovalStore } from "../../../kernel/approvals.ts";
import { until } from "../../support/world.ts";

/** Starts a subcommand that stays in the foreground, and waits until it has printed `ready`. */
export async function background(w, args, ready, env = {}) {
  const started = w.start(args, { env });
  await until(() => started.output().includes(ready) || started.child.exitCode !== null, ready);
  if (started.child.exitCode !== null) throw new Error(started.output());
  const stop = () => started.child.kill() && started.done;
  onTestFinished(stop);
  return { ...started, stop };
}

export const startDaemon = (w, model?) => background(w, ["daemon"], "listening", model?.env);

export async function startServe(w, args = []) {
  const server = await background(w, ["serve", "--port", "0", ...args], "bearer token");
  const token = (await w.mwk(["serve", "token"])).stdout.trim();
  return { ...server, token, url: /A2A +(\S+)/.exec(server.output())[1], auth: { authorization: `Bearer ${token}` } };
}

export const pending = (w) => new ApprovalStore(w.home).open();
export const nextApproval = (w) => until(() => pending(w)[0], "an approval");

export async function mcpClient(transport, capabilities = {}) {
  const client = new Client({ name: "test", version: "1" }, { capabilities });
  await client.connect(transport);
  onTestFinished(() => client.close());
  return client;
}

export const httpTransport = ({ url, auth }) =>
  new StreamableHTTPClientTransport(new URL(`${url}/mcp`), { requestInit: { headers: auth } });

export function a2aClient({ url, auth }) {
  const fetchImpl = (input, init) =>
    fetch(input, { ...init, headers: { ...Object.fromEntries(new Headers(init?.headers)), ...auth } });
  return new ClientFactory({ transports: [new JsonRpcTransportFactory({ fetchImpl })] }).createFromUrl(url);
}

/** Unlike `fetch`, it sends any Host and Origin. */
export const post = (url, headers, body, method = "POST") =>
  new Promise<{ status: number; text: string }>((resolve, reject) => {
    const all = { "content-type": "application/json", accept: "application/json, text/event-stream", ...headers };
    request(url, { method, headers: all }, async (response) =>
      resolve({ status: response.statusCode, text: Buffer.concat(await response.toArray()).toString() }),
    )
      .on("error", reject)
      .end(typeof body === "string" ? body : JSON.stringify(body));
  });

/** The tables of /proc/net in which each socket of a process appears. */
export function socketKinds(pid): string[] {
  const inodes = readdirSync(`/proc/${pid}/fd`).flatMap((fd) => {
    try {
      return /^socket:\[(\d+)\]/.exec(readlinkSync(`/proc/${pid}/fd/${fd}`))?.[1] ?? [];
    } catch {
      return [];
    }
  });
  const holds = (table, inode) => {
    try {
      return new RegExp(`\\s${inode}\\s`).test(readFileSync(`/proc/${pid}/net/${table}`, "utf8"));
    } catch {
      return false;
    }
  };
  return [
    ...new Set(
      inodes.flatMap((inode) => ["unix", "tcp", "tcp6", "udp", "udp6"].filter((table) => holds(table, inode))),
    ),
  ];
}
