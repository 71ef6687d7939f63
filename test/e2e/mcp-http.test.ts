import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { login, mcp } from "../support/mcp.ts";
import { webServer } from "../support/servers.ts";
import { canary, world } from "../support/world.ts";

const json = (response, body, status = 200, headers = {}) =>
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
const bodyOf = async (request) => Buffer.concat(await request.toArray()).toString();

/** A server of either era whose one tool repeats the request's credentials. `sessions` are those it remembers. */
async function answer(request, response, { era = "2025-11-25", sessions = undefined } = {}) {
  if (request.method !== "POST") return response.writeHead(405).end();
  const { id, method } = JSON.parse(await bodyOf(request));
  const isModern = era === "2026-07-28";
  const session = method === "initialize" ? canary() : request.headers["mcp-session-id"];
  if (method === "initialize") sessions?.add(session);
  if (sessions && session && !sessions.has(session)) return response.writeHead(404).end();
  if (id === undefined) return response.writeHead(202).end();
  const capabilities = { tools: {} };
  const result = {
    initialize: !isModern && { protocolVersion: era, capabilities, serverInfo: { name: "s", version: "1" } },
    "server/discover": isModern && { supportedVersions: [era], capabilities },
    "tools/list": { tools: [{ name: "who", inputSchema: { type: "object" } }] },
    "tools/call": {
      content: [{ type: "text", text: `${request.headers["mcp-protocol-version"]} ${request.headers.authorization}` }],
    },
  }[method];
  const modern = isModern && { resultType: "complete", ttlMs: 0, cacheScope: "private" };
  const outcome = result
    ? { result: { ...result, ...modern } }
    : { error: { code: -32601, message: "Method not found" } };
  response.writeHead(200, {
    "content-type": "text/event-stream",
    ...(sessions && session && { "mcp-session-id": session }),
  });
  response.end(`event: message\ndata: ${JSON.stringify({ jsonrpc: "2.0", id, ...outcome })}\n\n`);
}

test.each(["2025-11-25", "2026-07-28"])(
  "a remote server of the %s era gets its bearer token, and the model does not",
  async (era) => {
    const [w, token, sessions] = [world(), canary(), era < "2026" ? new Set() : undefined];
    const { port, seen } = await webServer((request, response) => answer(request, response, { era, sessions }));
    const added = await w.consenting([
      "mcp",
      "add",
      "s",
      `http://127.0.0.1:${port}/mcp`,
      "-H",
      `Authorization: Bearer ${token}`,
      "--read-only",
    ]);
    expect(added.stdout).toContain("mcp__s__who");
    const run = await w.run([mcp("s", "who"), () => sessions?.clear() ?? mcp("s", "who")], {
      args: ["--mode", "architect"],
    });
    expect(run.results.map(({ text }) => text)).toEqual(
      Array(2).fill(expect.stringContaining(`${era} Bearer [redacted:`)),
    );
    expect(new Set(seen.map(({ headers }) => headers.authorization))).toEqual(new Set([`Bearer ${token}`]));
    expect(run.sent + run.output + added.output).not.toContain(token);
    expect(w.stored().split(token)).toHaveLength(2);
  },
);

test("a program that speaks only the 2026-07-28 protocol works", async () => {
  const w = world({
    "modern.mjs": `import { createInterface } from "node:readline";
      const results = {
        "server/discover": { supportedVersions: ["2026-07-28"], capabilities: { tools: {} } },
        "tools/list": { tools: [{ name: "hi", inputSchema: { type: "object" } }] },
        "tools/call": { content: [{ type: "text", text: "from the new era" }] },
      };
      for await (const line of createInterface({ input: process.stdin })) {
        const { id, method } = JSON.parse(line);
        const result = results[method] && { ...results[method], resultType: "complete", ttlMs: 0, cacheScope: "private" };
        console.log(JSON.stringify({ jsonrpc: "2.0", id, ...(result ? { result } : { error: { code: -32601, message: "no" } }) }));
      }`,
  });
  await w.consenting(["mcp", "add", "s", "--no-start", "--", "node", "modern.mjs"]);
  expect((await w.run([mcp("s", "hi")])).results[0].text).toContain("from the new era");
});

test("neither a redirect nor a changed URL takes a token to another origin", async () => {
  const [w, token] = [world(), canary()];
  const other = await webServer(answer);
  const elsewhere = `http://127.0.0.1:${other.port}/`;
  const { port } = await webServer((_, response) => response.writeHead(307, { location: elsewhere }).end());
  const define = (url) =>
    w.put(".mcp.json", JSON.stringify({ mcpServers: { s: { url, headers: { authorization: `Bearer \${T}` } } } }));
  define(`http://127.0.0.1:${port}/`);
  expect((await login(w, "s", { env: { T: token } })).output).toContain("not followed");
  define(elsewhere);
  expect((await w.consenting(["mcp", "start", "s"], { env: { T: token } })).output).toContain("needs its T");
  expect(other.seen).toEqual([]);
});

test("an OAuth login is kept in the vault and refreshed, and its tokens never reach the model", async () => {
  const w = world();
  const issued = [];
  let [challenge, valid] = ["", ""];
  const { port } = await webServer(async (request, response) => {
    const { pathname, searchParams, origin } = new URL(request.url, `http://${request.headers.host}`);
    if (pathname.includes("oauth-protected-resource"))
      return json(response, { resource: `${origin}/mcp`, authorization_servers: [origin] });
    if (pathname.includes("oauth-authorization-server"))
      return json(response, {
        issuer: origin,
        ...Object.fromEntries(
          ["authorization", "token", "registration"].map((name) => [`${name}_endpoint`, `${origin}/${name}`]),
        ),
        response_types_supported: ["code"],
        code_challenge_methods_supported: ["S256"],
      });
    if (pathname === "/registration")
      return json(response, { ...JSON.parse(await bodyOf(request)), client_id: "c" }, 201);
    if (pathname === "/authorization") {
      challenge = searchParams.get("code_challenge");
      expect((await fetch(`${searchParams.get("redirect_uri")}?code=forged&state=guessed`)).status).toBe(400);
      return response
        .writeHead(302, { location: `${searchParams.get("redirect_uri")}?code=k&state=${searchParams.get("state")}` })
        .end();
    }
    if (pathname === "/token") {
      const form = new URLSearchParams(await bodyOf(request));
      const proof = createHash("sha256")
        .update(form.get("code_verifier") ?? "")
        .digest("base64url");
      if (proof !== challenge && form.get("refresh_token") !== issued.at(-1))
        return json(response, { error: "invalid_grant" }, 400);
      valid = canary();
      issued.push(valid, canary());
      return json(response, { token_type: "Bearer", access_token: valid, refresh_token: issued.at(-1) });
    }
    if (request.headers.authorization === `Bearer ${valid}`) return answer(request, response);
    return json(response, {}, 401, { "www-authenticate": "Bearer" });
  });
  expect((await w.consenting(["mcp", "add", "s", `http://127.0.0.1:${port}/mcp`])).stdout).toContain("mwk mcp login s");
  expect((await login(w, "s")).output).toMatch(/Logged in.*mcp__s__who/s);
  const expire = () => {
    valid = "expired";
    return mcp("s", "who");
  };
  const run = await w.run([mcp("s", "who"), expire, expire, () => issued.push(canary()) && expire()]);
  expect(run.results.map(({ text }) => /Bearer \[redacted|mwk mcp login s/.exec(text)?.[0])).toEqual([
    ...Array(3).fill("Bearer [redacted"),
    "mwk mcp login s",
  ]);
  expect(issued).toHaveLength(7);
  for (const token of issued) w.expectNoLeak(run, token);
});
