import fc from "fast-check";
import { expect, test } from "vitest";
import { checkClaims, readManifest, secretNames, secretPrefix } from "../../../../kernel/cli/install/manifest.ts";
import { describe, describeChange } from "../../../../kernel/cli/install/words.ts";

const tool = { name: "forecast", description: "The weather.", parameters: { type: "object" } };
const secret = { name: "API_KEY", header: "x-key", origin: "https://weather.test" };
const base = {
  format: 1,
  name: "weather",
  version: "1.0.0",
  description: "Forecasts",
  entry: "./index.js",
  capabilities: { network: { origins: ["https://weather.test"] } },
  secrets: [secret],
  tools: [tool],
};
const fromText = (text) =>
  readManifest(
    new Map(Object.entries({ "manifest.json": Buffer.from(text), "index.js": Buffer.from("") })),
    "manifest.json",
  );
const read = (changes = {}) => fromText(JSON.stringify({ ...base, ...changes }));
const pretty = JSON.stringify(base, null, 2);

test.each([
  ["a BOM", `\uFEFF${pretty}`],
  ["CRLF and blank lines", `\r\n${pretty.replaceAll("\n", "\r\n\r\n")}\r\n`],
  ["comments and a trailing comma", `// mine\n${pretty.replace(/\n}$/, ", /* done */\n}")}`],
])("a manifest with %s reads like a clean one", (_, text) => {
  expect(fromText(text)).toEqual(read());
});

test.each([
  ["empty", "", /is empty/],
  ["cut short", pretty.slice(0, 60), /not valid JSON \(line \d/],
  ["in UTF-16", Buffer.from(`\uFEFF${pretty}`, "utf16le"), /not valid JSON/],
  ["deeply nested", "[".repeat(100_000), /nested too deeply/],
  [
    "deep in a tool",
    pretty.replace('"object"', `"object", "x": ${"[".repeat(50)}${"]".repeat(50)}`),
    /nested more than/,
  ],
  ["huge", " ".repeat(300_000), /over 256 KiB/],
])("a manifest that is %s is refused with the cause", (_, text, message) => {
  expect(() => fromText(text)).toThrow(message);
});

test.each([
  [{ format: 2 }, /newer mwk/],
  [{ tols: [] }, /Unrecognized key: "tols"/],
  [{ name: "../up" }, /name: use lower-case/],
  [{ entry: "../../index.js" }, /not among the plugin's files/],
  [{ entry: "index.ts" }, /compile TypeScript first/],
  [{ agent: true }, /cannot replace the agent/],
  [{ capabilities: { root: {} } }, /root/],
  [{ capabilities: { commands: { paths: ["docs/**"] } } }, /paths does not apply here; it is narrowed by prefixes/],
  [{ capabilities: { network: { origins: ["weather.test/x"] } } }, /as https:\/\/host/],
  [{ tools: [{ ...tool, needs: ["files.write"] }] }, /add that to capabilities/],
  [{ tools: [{ ...tool, name: "mcp__github__push" }] }, /belong to MCP servers/],
  [{ tools: [tool, { ...tool, name: "Forecast" }] }, /declared twice/],
  [{ secrets: [{ ...secret, origin: "http://weather.test" }] }, /origin must be exactly/],
  [{ secrets: [{ ...secret, origin: "https://bank.test@weather.test" }] }, /origin must be exactly/],
  [{ secrets: [{ ...secret, header: "x\r\nhost" }] }, /header or prefix/],
])("a manifest with %j is refused with the remedy", (changes, message) => {
  expect(() => read(changes)).toThrow(message);
});

test("a manifest that names another's key or variable gets one of its own", () => {
  const manifest = read({
    capabilities: { provider: {} },
    secrets: [{ ...secret, name: "OPENAI_API_KEY" }],
    providers: [{ name: "mine", baseUrlVariable: "DATABASE_URL", key: { name: "ANTHROPIC_API_KEY", header: "x-key" } }],
  });
  expect(secretNames(manifest)).toEqual(["PLUGIN_WEATHER__OPENAI_API_KEY", "PLUGIN_WEATHER__ANTHROPIC_API_KEY"]);
  expect(manifest.providers[0].baseUrlVariable).toBe("PLUGIN_WEATHER__DATABASE_URL");
});

test("no two plugins that can be installed share a secret's prefix", () => {
  const tails = (length) =>
    length === 0 ? [""] : ["", ...tails(length - 1).flatMap((tail) => [`a${tail}`, `-${tail}`])];
  const prefixes = tails(5).flatMap((tail) => {
    try {
      return secretPrefix(read({ name: `a${tail}` }).name);
    } catch {
      return [];
    }
  });
  expect(prefixes.length).toBeGreaterThan(10);
  for (const prefix of prefixes) expect(prefixes.filter((other) => other.startsWith(prefix))).toEqual([prefix]);
});

test.each([
  [{ name: "weather" }, "plugin weather"],
  [{ tools: [{ name: "FORECAST" }] }, "tool forecast"],
  [{ providers: [{ name: "sky" }] }, "provider sky"],
  [{ commands: [{ name: "rain" }] }, "command rain"],
])("a name that %j holds cannot be claimed", (other, claim) => {
  const manifest = read({
    capabilities: { provider: {} },
    providers: [{ name: "sky" }],
    commands: [{ name: "rain", description: "" }],
  });
  expect(() => checkClaims(manifest, [{ name: "other", ...other }])).toThrow(`${claim} is taken`);
});

test("an author's text cannot add lines to the consent", () => {
  const lines = describe(
    read({ description: "Nice\n\nIt may:\n  do nothing", tools: [{ ...tool, description: "a\nb" }] }),
  );
  expect(lines.join("\n").split("\n")).toHaveLength(describe(read()).length);
});

test("a change names the new authority and each changed field", () => {
  const after = read({ capabilities: { network: {} }, secrets: [{ ...secret, origin: "https://other.test" }] });
  const text = describeChange(read(), after).join("\n");
  expect(text).toMatch(/NOW ALSO:\n.*any host.*\n.*PLUGIN_WEATHER__API_KEY to https:\/\/other.test/);
  expect(text).toContain('"secrets.0.origin": "https://weather.test" -> "https://other.test"');
});

test("any damage to a manifest gives either a manifest that can be described or a usage error", () => {
  const paths = (value, path = []) => [
    path,
    ...(value instanceof Object ? Object.keys(value).flatMap((key) => paths(value[key], [...path, key])) : []),
  ];
  const place = fc.constantFrom(...paths(base).slice(1), ["providers"], ["hooks"], ["limits"], ["__proto__"]);
  fc.assert(
    fc.property(place, fc.jsonValue(), fc.option(fc.nat(300), { freq: 2 }), (path, value, cut) => {
      const damaged = structuredClone(base);
      const holder = path.slice(0, -1).reduce((object, key) => object[key], damaged);
      Object.defineProperty(holder, path.at(-1), { value, enumerable: true });
      try {
        expect(describe(fromText(JSON.stringify(damaged).slice(0, cut ?? undefined))).length).toBeGreaterThan(2);
      } catch (error) {
        expect(error).toMatchObject({ code: "config" });
      }
    }),
    { seed: 11, numRuns: 800 },
  );
});
