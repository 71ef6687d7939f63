// A project with real git and real bubblewrap around the git capability, without the rest of the kernel.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { gitOf } from "../../../capabilities/git/mirror.ts";
import { sandboxOf } from "../../../capabilities/sandbox.ts";
import { workspaceOf } from "../../../capabilities/workspace.ts";
import { systemMounts } from "../../../sandbox/bubblewrap/argv.ts";
import { spawnSandboxed } from "../../../sandbox/bubblewrap/spawn.ts";
import { Redactor } from "../../../sandbox/secrets/redactor.ts";

const DATES = { GIT_AUTHOR_DATE: "1700000000 +0000", GIT_COMMITTER_DATE: "1700000000 +0000", GIT_EDITOR: "true" };
export const STAND_IN = "TOKEN=stand-in\n";
export const FIRST_COMMIT = "git init -q && echo a > a.txt && git add -A && git commit -qm first";

export function rig(setUp = FIRST_COMMIT) {
  const top = realpathSync(mkdtempSync(join(tmpdir(), "mwk-git-")));
  const [root, home, state] = ["app", "home", "state"].map((name) => join(top, name));
  for (const folder of [root, home, state]) mkdirSync(folder);
  writeFileSync(
    join(home, ".gitconfig"),
    "[user]\nname = Test\nemail = test@example.test\n[init]\ndefaultBranch = main\n",
  );
  writeFileSync(join(top, "stand-in"), STAND_IN);
  const env = { PATH: process.env.PATH, HOME: home, GIT_CONFIG_NOSYSTEM: "1", ...DATES };
  const sh = (script, cwd = root) =>
    execFileSync("bash", ["-c", script], { cwd, env, encoding: "utf8", stdio: "pipe" }).trim();
  const agents = [];
  onTestFinished(async () => {
    for (const agent of agents) await agent.close();
    rmSync(top, { recursive: true, force: true });
  });
  sh(setUp);

  function start({ project = root, masked = [], path = env.PATH } = {}) {
    const made = new Map();
    const host = {
      project: { root: project, cwd: project, writable: [project], userHome: home, home: state, state },
      env: { ...env, PATH: path },
      redactor: new Redactor(),
      resources: { use: (create) => made.get(create) ?? made.set(create, create(host)).get(create) },
      debug() {},
    };
    const session = { signal: new AbortController().signal };
    const masks = masked.map((name) => ({ path: join(project, name), standIn: Buffer.from(STAND_IN) }));
    const git = gitOf(host);
    const agent = {
      host,
      git,
      asked: [],
      agrees: true,
      /** `meanwhile` runs on the host after the command and before its import. */
      async run(script, meanwhile = undefined) {
        const call = {
          host,
          session,
          signal: new AbortController().signal,
          async authorize(name, action, facts, detail) {
            agent.asked.push({ name, facts, summary: action.describe(facts), detail });
            if (!agent.agrees) throw new Error("The person said no.");
          },
        };
        await workspaceOf(host).sync();
        const view = await git.view(call, masks);
        await git.beforeCommand(call, script);
        const mounts = [
          ...systemMounts(),
          { kind: "tmpfs", path: "/tmp" },
          ...[project, ...view.pinned.flatMap((path) => [dirname(path), path])].map((path) => ({
            kind: "write",
            path,
          })),
          ...view.mounts.map(({ source, target, writable }) => ({
            kind: writable ? "write" : "read",
            source,
            path: target,
          })),
          ...masks.map(({ path }) => ({ kind: "read", source: join(top, "stand-in"), path })),
        ];
        const inside = { ...DATES, ...view.env, HOME: "/tmp", PATH: `/usr/local/bin:/usr/bin:/bin:${view.bin}` };
        const { bwrap } = await sandboxOf(host).status();
        const profile = { mounts, env: inside, cwd: project, network: "none" };
        const child = spawnSandboxed(bwrap, profile, ["bash", "-c", script], ["ignore", "pipe", "pipe"]);
        let output = "";
        const collect = (chunk) => {
          output += chunk;
        };
        for (const stream of [child.stdout, child.stderr]) stream.on("data", collect);
        const code = await new Promise((resolve) => child.on("close", resolve));
        await meanwhile?.();
        await workspaceOf(host).sync();
        return { code, output: output.trim(), notes: await git.afterCommand(call, false) };
      },
      /** The command's output, if it succeeds and leaves the kernel nothing to remark on. */
      async ok(script) {
        const { code, output, notes } = await agent.run(script);
        if (code || notes.length) throw new Error(`${script}\nexit ${code}\n${output}\n${notes.join("\n")}`);
        return output;
      },
      async close() {
        for (const resource of made.values()) await resource.dispose?.();
        made.clear();
      },
    };
    agents.push(agent);
    return agent;
  }

  return {
    top,
    root,
    home,
    state,
    sh,
    start,
    has: (name) => existsSync(join(root, name)),
    text: (name) => readFileSync(join(root, name), "utf8"),
    put(name, content) {
      mkdirSync(dirname(join(root, name)), { recursive: true });
      writeFileSync(join(root, name), content, { mode: 0o755 });
    },
  };
}
