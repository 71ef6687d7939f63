import { expect, test } from "vitest";
import { bannedBy } from "../../../sandbox/secrets/bans.ts";
import { classify, holdsSecret, runsOnHost } from "../../../sandbox/secrets/classify.ts";

const KINDS = {
  secret: `.env .ENV .env.local .env.production .env-prod .envrc prod.env a/b/.env.test .env/production .ssh/config id_rsa
    id_ed25519_work a/b.pem B.PEM tls.key key.pem.bak .netrc .npmrc .pypirc .aws/credentials .docker/config.json
    .config/gh/hosts.yml credentials.json terraform.tfstate config/master.key .devcontainer/.env .claude/.credentials.json`,
  git: ".git .git/config .Git/hooks/x sub/.git/HEAD",
  assistant:
    ".claude/settings.json .aider.chat.history.md .cursor/rules/a.mdc .codex/x .gemini/y CLAUDE.md .cursorrules",
  "host-run":
    ".husky/pre-commit .mindweave/config.json .vscode/tasks.json .mcp.json .pre-commit-config.yaml lefthook.yml",
  ordinary: `.env.example .env.local.sample .env.template example.env.dist .environment src/env.ts .env.d.ts id_rsa.pub
    certifi/cacert.pem AGENTS.md docs/gemini.md .gitignore .github/workflows/ci.yml .vscode/extensions.json ..notes
    src/secrets.ts src/keys/index.ts .env/lib/python3/site.py .env/bin/python .docker/Dockerfile .claude/worktrees/a/x.ts`,
};

test.each(Object.entries(KINDS))("names of the kind %s are told apart", (kind, names) => {
  for (const name of names.split(/\s+/)) expect(classify(`/p/${name}`) ?? "ordinary", name).toBe(kind);
});

test("folders above the project do not classify its files", () => {
  expect(classify("/h/.cursor/app/src/a.ts", "/h/.cursor/app")).toBeUndefined();
  expect(classify("/h/.cursor/app-old/a.ts", "/h/.cursor/app")).toBe("assistant");
});

test("what the host runs includes secret and assistant files that are settings", () => {
  const names = [".envrc", ".claude/settings.json", ".husky/x", ".env", "CLAUDE.md", "src/a.ts"];
  expect(names.map((name) => runsOnHost(`/p/${name}`))).toEqual([true, true, true, false, false, false]);
});

test("certificates and an .npmrc without a token hold no secret", () => {
  const holds = (name, text) => holdsSecret(`/p/${name}`, Buffer.from(text));
  const block = (label) => `-----BEGIN ${label}-----\nAAAA\n-----END ${label}-----\n`;
  expect(holds("ca.pem", block("CERTIFICATE"))).toBe(false);
  expect(holds("both.pem", block("CERTIFICATE") + block("EC PRIVATE KEY"))).toBe(true);
  expect(holds("raw.pem", "anything")).toBe(true);
  expect(holds(".npmrc", "save-exact=true\nalways-auth=true\n//r.test/:_authToken=${NPM_TOKEN}\n")).toBe(false);
  expect(holds(".npmrc", "//r.test/:_authToken=abc\n")).toBe(true);
  expect(holds(".npmrc", "registry=https://me:pw@r.test/\n")).toBe(true);
});

test.each([
  ["private", "/p/private/a/b /p/x/PRIVATE", "/p/private-old /q/private"],
  ["docs/plan.md", "/p/docs/plan.md", "/p/x/docs/plan.md /p/docs"],
  ["./data/", "/p/data /p/data/.x", "/p/x/data"],
  ["*.sqlite", "/p/a/.b.sqlite /p/x.sqlite/wal", "/p/sqlite"],
  ["app/[id]/page.tsx", "/p/app/[id]/page.tsx", "/p/app/id/page.tsx"],
  ["src/**/*.{key,crt}", "/p/src/a.crt /p/src/a/b/c.key", "/p/lib/a.crt"],
  ["/p/abs", "/p/abs/x", "/p/x/abs"],
  ["/top", "/p/top /top/x", "/p/x/top"],
  ["../other/x", "/other/x/y", "/p/other/x"],
  ["caf\u00e9", "/p/cafe\u0301", "/p/cafe"],
])("the ban %s covers its paths and no others", (pattern, covered, free) => {
  for (const path of covered.split(" ")) expect(bannedBy("/p", ["unrelated", pattern], path), path).toBe(pattern);
  for (const path of free.split(" ")) expect(bannedBy("/p", [pattern], path), path).toBeUndefined();
});
