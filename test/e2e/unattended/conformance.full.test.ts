import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { expect, test } from "vitest";
import { install, tool, writePlugin } from "../../support/plugins.ts";
import { webServer } from "../../support/servers.ts";
import { REPOSITORY, world } from "../../support/world.ts";
import { startDaemon, startServe } from "./support.ts";

const SUITE = join(REPOSITORY, "node_modules/.cache/mcp-servers/node_modules/.bin/conformance");
/** The suite needs Node 22. */
const SUITE_NODE = join(REPOSITORY, "node_modules/.cache/mcp-servers/node_modules/node/bin/node");
/** The others are about resources, prompts, completion, audio, sampling, elicitation and resumable streams. */
const SCENARIOS = [
  "server-initialize",
  "ping",
  "logging-set-level",
  "tools-list",
  "tools-call-simple-text",
  "tools-call-image",
  "tools-call-error",
  "tools-call-with-logging",
  "tools-call-with-progress",
  "json-schema-2020-12",
  "server-sse-multiple-streams",
  "dns-rebinding-protection",
];
const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

/** The suite calls tools by these names, so a plugin supplies them. */
function installTools(w) {
  const parameters = {
    $schema: "https://json-schema.org/draft/2020-12/schema",
    type: "object",
    $defs: { address: { type: "object", properties: { city: { type: "string" } } } },
    properties: { address: { $ref: "#/$defs/address" } },
    additionalProperties: false,
  };
  const names = ["simple_text", "image_content", "error_handling", "tool_with_logging", "tool_with_progress"];
  const tools = [...names.map((name) => tool(`test_${name}`)), tool("json_schema_2020_12_tool", { parameters })];
  const reporting = `async (_, kernel) => {
    for (const text of ["one", "two", "three"]) await kernel.call("session.report", { type: "notice", level: "info", text });
    return { data: "reported" };
  }`;
  const definition = `{ tools: {
    test_simple_text: () => ({ data: "text" }),
    test_image_content: () => ({ images: [{ type: "image", mediaType: "image/png", data: "${PIXEL}" }] }),
    test_error_handling: () => ({ data: "wrong", isError: true }),
    test_tool_with_logging: ${reporting},
    test_tool_with_progress: ${reporting},
    json_schema_2020_12_tool: () => ({ data: "" }),
  } }`;
  return install(w, writePlugin(w, "samples", { tools, capabilities: { person: {} } }, definition));
}

test("mwk serve passes the MCP conformance scenarios for what it offers", async ({ skip }) => {
  skip(!existsSync(SUITE), "run scripts/setup-full.sh");
  const w = world();
  await installTools(w);
  await startDaemon(w);
  const { url, auth } = await startServe(w);
  // The suite cannot send a token. This adds it, and passes Host and Origin on as they came.
  const front = await webServer((incoming, response) => {
    const options = { method: incoming.method, headers: { ...incoming.headers, ...auth } };
    const outgoing = request(url + incoming.url, options, (answer) => {
      response.writeHead(answer.statusCode, answer.headers).flushHeaders();
      answer.pipe(response);
    });
    incoming.pipe(outgoing.on("error", () => response.destroy()));
    response.on("close", () => outgoing.destroy());
  });
  for (const scenario of SCENARIOS) {
    const args = [SUITE, "server", "--url", `http://127.0.0.1:${front.port}/mcp`, "--scenario", scenario];
    const output = await new Promise((done) => execFile(SUITE_NODE, args, { cwd: w.root }, (_, text) => done(text)));
    expect.soft(output, scenario).toMatch(/Passed: ([1-9]\d*)\/\1, 0 failed/);
  }
});
