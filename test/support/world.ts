// A temporary home and project, and the built mwk to run in them.
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { onTestFinished as afterThisTest, expect } from "vitest";
import { MODEL, startModel } from "./model.ts";

export * from "./model.ts";

export const REPOSITORY = resolve(dirname(fileURLToPath(import.meta.url)), "../..");
export const MWK = join(REPOSITORY, "dist/mwk.cjs");

/** A random fake secret. */
export const canary = () => `c${randomBytes(16).toString("hex")}`;

/** Waits until `check` returns something true, and returns that. */
export async function until(check, what = String(check), timeout = 20_000) {
  for (
    const deadline = Date.now() + timeout;
    Date.now() < deadline;
    await new Promise((wake) => setTimeout(wake, 15))
  ) {
    const value = await check();
    if (value) return value;
  }
  throw new Error(`Timed out waiting for ${what}`);
}

/** The content of every file below `folder`, joined. */
export function allText(path, isFolder = true) {
  try {
    if (!isFolder) return readFileSync(path, "latin1");
    return readdirSync(path, { withFileTypes: true })
      .filter((entry) => entry.isDirectory() || entry.isFile())
      .map((entry) => allText(join(path, entry.name), entry.isDirectory()))
      .join("\n");
  } catch (error) {
    // A running mwk renames its temporary files, and keeps an empty folder that nobody may open to mount as a mask.
    if (error.code === "ENOENT" || (error.code === "EACCES" && isFolder)) return "";
    throw error;
  }
}

/** `files` are committed, unless `git` is false. It is all removed when the test ends. */
export function world(files = {}, { git = true, onTestFinished = afterThisTest } = {}) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "mwk-")));
  const [cwd, userHome] = [join(root, "app"), join(root, "home")];
  const home = join(userHome, ".mindweave");
  const key = `sk-ant-${canary()}`;
  const env = { HOME: userHome, PATH: `${dirname(process.execPath)}:/usr/local/bin:/usr/bin:/bin`, LANG: "C.UTF-8" };
  const cleanups = [];
  onTestFinished(async () => {
    for (const cleanup of cleanups) await cleanup();
    spawnSync("chmod", ["-R", "u+rwX", root]);
    rmSync(root, { recursive: true, force: true, maxRetries: 5 });
  });

  const w = {
    root,
    cwd,
    userHome,
    home,
    key,
    env,
    path: (name) => resolve(cwd, name),
    has: (name) => existsSync(w.path(name)),
    text: (name) => readFileSync(w.path(name), "utf8"),
    put(name, content) {
      mkdirSync(dirname(w.path(name)), { recursive: true });
      writeFileSync(w.path(name), content);
    },
    /** Writes the user's config. */
    config: (settings) => w.put(join(home, "config.json"), JSON.stringify(settings)),
    /** Runs a command on the host, as the person. */
    sh: (command) => execFileSync("sh", ["-c", command], { cwd, env, encoding: "utf8", stdio: "pipe" }),
    /** Everything that mwk has stored. */
    stored: () => allText(home),

    /** Starts mwk. `done` resolves with `{ code, signal, stdout, stderr, output }`; `output()` is what has come so far. */
    start(args, { env: more = {}, cwd: folder = cwd, input } = {}) {
      const stdio = [input === undefined ? "ignore" : "pipe", "pipe", "pipe"];
      const child = spawn(process.execPath, [MWK, ...args], { cwd: folder, env: { ...env, ...more }, stdio });
      if (input !== undefined && input !== null) child.stdin.end(input);
      const seen = { stdout: "", stderr: "" };
      for (const name of ["stdout", "stderr"])
        child[name].setEncoding("utf8").on("data", (text) => {
          seen[name] += text;
        });
      const output = () => seen.stdout + seen.stderr;
      const done = new Promise((finish) =>
        child.on("close", (code, signal) => finish({ code, signal, ...seen, output: output() })),
      );
      cleanups.push(() => child.kill("SIGKILL") && done);
      return { child, done, output };
    },
    mwk: (args, options) => w.start(args, options).done,

    /** Starts a scripted model. Its `env` points mwk at it. */
    async model(script) {
      const model = await startModel(script);
      cleanups.push(model.close);
      return Object.assign(model, { env: { ANTHROPIC_API_KEY: key, ANTHROPIC_BASE_URL: model.url } });
    },

    /** Starts `mwk -p` against a scripted model. */
    async begin(script, { args = [], prompt = "go", env: more, ...options } = {}) {
      const model = await w.model(script);
      return {
        model,
        ...w.start(["-p", prompt, "--model", MODEL, ...args], { ...options, env: { ...model.env, ...more } }),
      };
    },

    /** Runs `mwk -p` to its end: the process's outcome, with the model's `requests`, `results` and `sent`. */
    async run(script, options) {
      const { model, done } = await w.begin(script, options);
      const outcome = await done;
      expect(model.rejected).toEqual([]);
      return { ...outcome, requests: model.requests, results: model.results, sent: model.sent };
    },

    /** Runs a subcommand that needs consent, giving it the hash that it prints. */
    async consenting(args, options) {
      const asked = await w.mwk(args, options);
      expect(asked.code, asked.output).toBe(3);
      const end = args.includes("--") ? args.indexOf("--") : args.length;
      return w.mwk(args.toSpliced(end, 0, "--approve", asked.stdout.trim().slice(-64)), options);
    },

    /** The requests that wait for `mwk approve`. */
    approvals: async () => JSON.parse((await w.mwk(["approvals", "--json"])).stdout),

    /** Fails if `secret` reached the model, the output or anything that mwk stored. */
    expectNoLeak(run, secret) {
      for (const form of [secret, [...secret].reverse().join("")]) {
        expect(`${run.sent ?? ""}${run.output}`.includes(form), "sent or printed").toBe(false);
        expect(w.stored().includes(form), "stored").toBe(false);
      }
    },
  };

  mkdirSync(cwd);
  w.put(
    join(userHome, ".gitconfig"),
    "[user]\n\tname = Test\n\temail = test@example.com\n[init]\n\tdefaultBranch = main\n",
  );
  for (const [name, content] of Object.entries(files)) w.put(name, content);
  if (git) w.sh("git init -q && git add -A && git commit -qm start --allow-empty");
  return w;
}
