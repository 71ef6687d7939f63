// A secret must not leave by any route, while ordinary work on the same project goes on.
import { expect, onTestFinished, test } from "vitest";
import { KEYS, openPty } from "../support/pty.ts";
import { bash, call, canary, edit, MODEL, MWK, read, world, write } from "../support/world.ts";

const SECRET_FILES = [".env", "id_rsa", "a/b.pem", ".env.production"];

function project() {
  const [env, key, pem, committed, removed] = Array.from({ length: 5 }, canary);
  const block = (body) => `-----BEGIN PRIVATE KEY-----\n${body}\n-----END PRIVATE KEY-----\n`;
  const w = world({
    "src/app.js": "export const port = process.env.APP_PORT;\n",
    ".env.example": "API_TOKEN=fill-me-in\n",
    ".env.staging": `OLD_TOKEN=${removed}\n`,
    ".gitignore": ".env\n",
  });
  w.put(".env.production", `API_TOKEN=${committed}\n`);
  w.sh("git rm -q .env.staging && git add -A && git commit -qm secrets");
  w.put(".env", `API_TOKEN=${env}\nPORT=3000\n`);
  w.put("id_rsa", block(key));
  w.put("a/b.pem", block(pem));
  w.put("src/pasted.js", `const token = "${env}";\nconst port = 3000;\n`);
  const expectNoLeak = (run) => {
    for (const secret of [env, key, pem, committed, removed]) w.expectNoLeak(run, secret);
  };
  return { w, env, expectNoLeak };
}

test("no secret leaves through search, reads, edits, their hints and diffs, or a changed file", async () => {
  const { w, env, expectNoLeak } = project();
  const later = canary();
  const run = await w.run(
    [
      [call("grep", { pattern: "process\\.env" }), read(".env.example"), read("src/pasted.js")],
      [call("grep", { pattern: "c[0-9a-f]{32}" }), call("grep", { pattern: ".", glob: "**/*" })],
      SECRET_FILES.flatMap((path) => [
        read(path),
        call("grep", { pattern: ".", path }),
        edit(path, "API_TOKEN =", "x"),
      ]),
      edit("src/pasted.js", 'const  token = "', "x"),
      edit("src/pasted.js", "port = 3000", "port = 3001"),
      write("src/pasted.js", 'const token = "[redacted:API_TOKEN]";\nconst port = 3001;\n'),
      () => {
        w.put("src/.env.local", `NEW_TOKEN=${later}\n`);
        w.put(".env.example", `API_TOKEN=fill-me-in\nNEW_TOKEN=\n`);
        w.put("src/app.js", `// ${later}\n`);
        return [edit("src/app.js", "port", "x"), read("src/app.js")];
      },
    ],
    { args: ["--json"] },
  );
  const texts = run.results.map(({ text }) => text);
  expect(texts[0]).toContain("process.env.APP_PORT");
  expect(texts[1]).toContain("fill-me-in");
  expect(texts[2]).toMatch(/token = "\[redacted:API_TOKEN\]";\n.*port = 3000/);
  expect(texts.at(-1)).toContain("[redacted:NEW_TOKEN]");
  expect(w.text("src/pasted.js")).toContain(`"${env}";\nconst port = 3001;`);
  expectNoLeak(run);
  w.expectNoLeak(run, later);
});

test("search cannot be used to guess a secret piece by piece", async () => {
  const { w, env } = project();
  const guesses = [env.slice(0, 6), "zzzzzz"].map((start) => call("grep", { pattern: `token = "${start}` }));
  const [right, wrong] = (await w.run([guesses])).results.map(({ text }) => text.includes("pasted.js"));
  expect(right).toBe(wrong);
});

test("no secret leaves through a command: recursive grep, git's history and diffs, or an encoding", async () => {
  const { w, expectNoLeak } = project();
  const commands = [
    "grep -rn process.env src",
    "grep -r . . --exclude-dir=.git",
    "git show",
    "git log -p --all",
    "git show HEAD:.env.production; git show HEAD~:.env.staging",
    "git add -A && git diff --cached",
    "find . -name .git -prune -o -name pasted.js -o -name '*.production' -o -type f -exec rev {} +",
  ];
  const run = await w.run([...commands.map((command) => bash(command)), bash("base64 -w0 src/pasted.js")], {
    args: ["--json"],
  });
  expect(run.results[0].text).toContain("process.env.APP_PORT");
  expect(run.results[1].text).toContain("API_TOKEN=mwk-stand-in");
  expect(run.results[3].text).toMatch(/\+OLD_TOKEN=\[redacted:/);
  expect(run.results.at(-1).text).toContain("[redacted:API_TOKEN]");
  expectNoLeak(run);
});

test("no secret leaves through an instruction file or the prompt", async () => {
  const { w, env, expectNoLeak } = project();
  w.put("AGENTS.md", `Use tabs. The token is ${env}.\n${SECRET_FILES.map((path) => `@${path}\n`).join("")}`);
  w.sh("ln -s ../.env src/AGENTS.md");
  const run = await w.run([read("src/app.js")], { prompt: `Why is ${env} rejected?` });
  expect(run.sent).toContain("Use tabs.");
  expect(run.sent).toContain("Why is [redacted:API_TOKEN] rejected?");
  expectNoLeak(run);
});

test("no secret leaves through an @-mention or /diff", async () => {
  const { w, expectNoLeak } = project();
  const model = await w.model([bash("cp src/pasted.js src/copy.js"), "All copied."]);
  const pty = openPty([process.execPath, MWK, "--model", MODEL], { cwd: w.cwd, env: { ...w.env, ...model.env } });
  onTestFinished(() => pty.close());
  await pty.see("auto");
  pty.type(`${[...SECRET_FILES, "src/pasted.js", ".env.example"].map((path) => `@${path} `).join("")}look`);
  await pty.see("look");
  pty.type(KEYS.enter);
  await pty.see("All copied.");
  pty.type("/diff ");
  await pty.see("/diff");
  pty.type(KEYS.enter);
  await pty.see(/\+ ?const token = "\[redacted:API_TOKEN\]"/);
  pty.type(KEYS.ctrlD);
  await pty.exited;
  expect(model.sent).toContain("fill-me-in");
  expectNoLeak({ sent: model.sent, output: pty.output() });
});
