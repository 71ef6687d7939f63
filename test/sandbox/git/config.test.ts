import { spawnSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { formatConfig, parseConfig, tryConfig } from "../../../sandbox/git/config.ts";
import { withoutCredentials } from "../../../sandbox/git/settings.ts";

const byGit = (input) =>
  spawnSync("git", ["config", "--file", "-", "--list", "-z"], { input, encoding: "utf8" }).stdout;
const listed = (config) => [...config].flatMap(([key, values]) => values.map((value) => `${key}\n${value}\0`)).join("");

test.each([
  ["plain", "[user]\n\tname = Ann Lee\n"],
  ["with CRLF, capitals and blank lines", "[User]\r\n\r\n  Name=Ann Lee  \r\n"],
  ["with comments and quotes", '# [x]\n[user] name = "Ann ; Lee" # who\n'],
  ["with escapes and a continued line", '[remote "a\\"b.c"]\nurl = x\\\\y\\\n\\tz\n'],
  ["with a carriage return in a comment", "[a]\n#\rb = c\\\nd = e\n"],
])("a config file %s reads as git reads it", (_, text) => {
  expect(listed(parseConfig(text))).toBe(byGit(text));
  expect(parseConfig(`\uFEFF${text}`)).toEqual(parseConfig(text));
});

test("git reads a rewritten config as mwk read the original", () => {
  const odd = fc
    .array(fc.constantFrom(...'ab \t"\\#;[]=\n\r\0\u2028é'), { maxLength: 4 })
    .map((parts) => parts.join(""));
  const text = fc.tuple(odd, odd).map(([name, value]) => `[s "${name}"]\nk = ${value}\nlast = 1\n`);
  const property = fc.property(text, (source) => {
    const config = tryConfig(source);
    fc.pre(config !== undefined);
    expect(byGit(formatConfig(config))).toBe(listed(config));
  });
  fc.assert(property, { seed: 1, numRuns: 80 });
});

test.each([
  ["https://me:p@ss@host.test/a.git", "https://host.test/a.git"],
  ["HTTPS://token@host.test/a.git?private_token=x", "HTTPS://host.test/a.git"],
  ["ssh://git:secret@host.test/a.git", "ssh://git@host.test/a.git"],
  ["git@host.test:a.git", "git@host.test:a.git"],
])("%s is shown as %s", (url, shown) => expect(withoutCredentials(url)).toBe(shown));
