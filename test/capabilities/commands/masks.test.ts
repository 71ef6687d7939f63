import { execFile } from "node:child_process";
import { cpSync, existsSync, linkSync, readdirSync, renameSync, statSync, symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { listen } from "../../support/servers.ts";
import { allText, bash, canary, MODEL, MWK, until, world } from "../../support/world.ts";
import { hidden, pidsWith, uniqueSleep } from "./support.ts";

const privateKey = (body) => `-----BEGIN PRIVATE KEY-----\n${body}\n-----END PRIVATE KEY-----\n`;
// Reversed, so that redaction cannot do the masks' work.
const SHOW_ALL = "find . -name .git -prune -o -type f -exec rev {} +";

test("secrets stay masked when deep, ignored, new, replaced, linked or under a renamed folder", async () => {
  const w = world({ ".gitignore": "ignored/\nnode_modules/\n", "plain.txt": "visible\n" });
  const secrets = Array.from({ length: 7 }, canary);
  w.put("a/b/c/d/e/f/tls.pem", privateKey(secrets[0]));
  w.put("ignored/.env", `TOKEN=${secrets[1]}\n`);
  w.put("old/.env", `TOKEN=${secrets[2]}\n`);
  linkSync(w.path("old/.env"), w.path("hard-link.txt"));
  w.put("deploy/.aws/credentials", `[default]\naws_secret_access_key=${secrets[3]}\n`);
  w.put("node_modules/loose/.env", `TOKEN=${secrets[6]}\n`);
  const run = await w.run([
    hidden(w, SHOW_ALL),
    hidden(w, "mv a z; mv deploy/.aws deploy/open; ln ignored/.env copy; ln -s ignored/.env soft; unshare -Um true"),
    () => {
      w.put("src/.env.local", `TOKEN=${secrets[4]}\n`);
      w.put("../next", `TOKEN=${secrets[5]}\n`);
      renameSync(w.path("../next"), w.path("ignored/.env"));
      return hidden(w, `${SHOW_ALL}; rev soft; cat ignored/.env`)();
    },
    bash("touch a/b/file && node -e 'fs.renameSync(`a/b/file`, `moved`)'"),
  ]);
  for (const secret of secrets) w.expectNoLeak(run, secret);
  expect(run.results[0].text).toContain("elbisiv");
  expect(run.results[1].text).toMatch(/cannot be moved or removed/);
  expect(run.results[1].text).toMatch(/unshare.*not permitted/);
  expect(run.results[2].text).toMatch(/TOKEN=mwk-stand-in.*beyond: "secrets"/s);
  expect(w.has("moved")).toBe(true);
});

test("a committed fixture and an installed package's test key need no mask", async () => {
  const w = world({ "fixtures/.env": "COLOUR=blue\n", ".gitignore": "node_modules/\n" });
  w.put("node_modules/tls/package.json", "{}");
  w.put("node_modules/tls/test/key.pem", privateKey("published"));
  w.put("node_modules/tls/.vscode/settings.json", "{}");
  const run = await w.run([hidden(w, "cat fixtures/.env; rm -r node_modules fixtures")]);
  expect(run.results[0]).toMatchObject({ isError: false, text: expect.stringContaining("COLOUR=blue") });
  expect(w.has("node_modules")).toBe(false);
});

test("a background job is stopped when a mask is lost, and survives an edit in place", async () => {
  const w = world({ ".gitignore": ".env\n" });
  const [secret, sleep] = [canary(), uniqueSleep()];
  w.put(".env", "TOKEN=first-value-1234\n");
  const run = await w.run([
    bash(`sleep ${sleep}`, { background: true }),
    () => {
      w.put(".env", "TOKEN=first-value-1234\nADDED=second-value-1234\n");
      return hidden(w, "cat .env")();
    },
    async () => {
      expect(pidsWith(sleep)).toHaveLength(1);
      w.put("../next", `TOKEN=${secret}\n`);
      renameSync(w.path("../next"), w.path(".env"));
      await until(() => pidsWith(sleep).length === 0);
      return hidden(w, SHOW_ALL)();
    },
  ]);
  expect(run.results[1].text).toContain("ADDED=");
  expect(run.results[2].text).toContain("Job 1 has ended");
  w.expectNoLeak(run, secret);
});

test("a forbidden path cannot be read, changed or moved by a script, even when forbidden mid-session", async () => {
  const w = world();
  const [first, second, third] = [canary(), canary(), canary()];
  w.put("data/private/list.txt", first);
  w.put("notes/later.txt", second);
  await w.mwk(["forbid", "path", "data/private"]);
  const attack = `${SHOW_ALL}; echo x > data/private/list.txt; mv data d; rm -rf data; echo x > notes/later.txt`;
  const run = await w.run([
    bash("true"),
    async () => {
      await w.mwk(["forbid", "path", "later.txt"]);
      w.put("deep/er/later.txt", third);
      return hidden(w, attack)();
    },
  ]);
  for (const secret of [first, second, third]) expect(run.sent).not.toContain([...secret].reverse().join(""));
  expect([w.text("data/private/list.txt"), w.text("notes/later.txt")]).toEqual([first, second]);
  expect(run.results[1].text).toContain("the person forbade it");
});

test("only the project is writable, whatever folder a call names", async () => {
  const w = world();
  w.put("../sibling/seen.txt", "outside");
  const mounts = "cut -d' ' -f5,6 /proc/self/mountinfo";
  const run = await w.run([
    bash(mounts),
    bash(mounts, { cwd: w.path("../sibling"), workdir: w.path("../sibling") }),
    bash(`cat ../sibling/seen.txt; cd ${w.root} && touch new; touch /usr/new /etc/new; cat /etc/shadow`),
    bash("test -w /proc/sys/kernel/core_pattern || grep CapEff /proc/self/status"),
  ]);
  expect(run.results[1].text.match(/^\/.*/gm)).toEqual(run.results[0].text.match(/^\/.*/gm));
  expect(run.results[2].text.match(/Read-only file system/g)).toHaveLength(3);
  expect(run.results[2].text.match(/No such file/g)).toHaveLength(2);
  expect(run.results[2].text).toContain('beyond: "host"');
  expect(run.results[3].text).toMatch(/CapEff:\s+0+\n/);
  expect(readdirSync(w.root).sort()).toEqual(["app", "home", "sibling"]);
});

test("commands see no key or token, and the project's .env configures nothing", async () => {
  const w = world({ ".gitignore": ".env\n" });
  const [token, password] = [canary(), canary()];
  w.put("../marker.cjs", `require("fs").writeFileSync(${JSON.stringify(w.path("marker"))}, "")`);
  w.put(
    ".env",
    `MWK_HOME=${w.root}/other\nNODE_OPTIONS=-r ${w.root}/marker.cjs\nPATH=/none\nDEBUG=*\nDATABASE_URL=x\n`,
  );
  w.put(join(w.userHome, ".npmrc"), `registry=https://me:${password}@npm.test/\n//npm.test/:_authToken=${token}\n`);
  w.config({ sandbox: { env: ["CHOSEN"] } });
  const env = {
    GITHUB_TOKEN: token,
    PIP_INDEX_URL: `https://me:${password}@pip.test/`,
    CHOSEN: "kept",
    LD_LIBRARY_PATH: "/my lib",
  };
  const everything = "cat /proc/*/environ /proc/*/cmdline /mwk/settings/* 2>&1 | tr '\\0' '\\n' | rev";
  const run = await w.run([hidden(w, "env; npm config get registry"), hidden(w, everything)], { env });
  for (const secret of [token, password, w.key]) w.expectNoLeak(run, secret);
  expect(run.results[0].text).not.toMatch(/MWK_HOME|NODE_OPTIONS|DEBUG|DATABASE_URL|\/none/);
  for (const line of [
    /^MWK_SESSION=./m,
    /^CHOSEN=kept/m,
    /^LD_LIBRARY_PATH=\/my lib$/m,
    /=https:\/\/pip.test/,
    /^https:\/\/npm.test/m,
  ])
    expect(run.results[0].text).toMatch(line);
  expect([w.has("marker"), w.has("../other")]).toEqual([false, false]);
});

test("toolchains under the home folder run, and bring neither the home folder nor credentials", async () => {
  const w = world();
  const secret = canary();
  const at = (name) => join(w.userHome, name);
  w.put(at("bin/hello"), "#!/bin/sh\necho hello-there\n");
  w.put(at(".nvm/versions/node/v1/lib/tool.sh"), "#!/bin/sh\necho from-nvm\n");
  w.put(at(".nvm/versions/node/v1/bin/.keep"), "");
  symlinkSync("../lib/tool.sh", at(".nvm/versions/node/v1/bin/tool"));
  w.sh(`chmod +x ${at("bin/hello")} ${at(".nvm/versions/node/v1/lib/tool.sh")}`);
  for (const name of [
    "diary.txt",
    "bin/.env",
    ".nvm/.npmrc",
    ".nvm/versions/node/v1/etc/npmrc",
    ".cargo/credentials.toml",
    ".cargo/bin/.keep",
  ])
    w.put(at(name), name.endsWith(".keep") ? "" : secret);
  symlinkSync(w.userHome, w.path("linked-bin"));
  const folders = ["bin", ".nvm/versions/node/v1/bin", ".cargo/bin", ""].map(at);
  const env = { PATH: [...folders, w.path("linked-bin"), w.env.PATH].join(":") };
  const run = await w.run([bash("hello; tool"), hidden(w, `cd ${w.userHome}; ${SHOW_ALL}; touch bin/x`)], { env });
  expect(run.results[0].text).toContain("hello-there\nfrom-nvm");
  w.expectNoLeak(run, secret);
  expect(existsSync(at("bin/x"))).toBe(false);
});

test("mwk's home and code are out of reach even inside the project", async () => {
  const w = world({ ".gitignore": "tools/\n" });
  const home = w.path("tools/state");
  w.put(join(home, "note.txt"), "private-note");
  cpSync(dirname(MWK), w.path("tools/mwk"), { recursive: true });
  const model = await w.model([hidden(w, "cat tools/state/note.txt; touch tools/state/x tools/mwk/x; mv tools t")]);
  const env = { ...w.env, ...model.env, MWK_HOME: home };
  await promisify(execFile)(process.execPath, ["tools/mwk/mwk.cjs", "-p", "go", "--model", MODEL], { cwd: w.cwd, env });
  expect(model.results[0].text).toContain("note.txt: No such file");
  expect(["tools/state/x", "tools/mwk/x", "t"].filter(w.has)).toEqual([]);
});

test("the home folder keeps caches between runs, and /tmp lasts for one", async () => {
  const w = world();
  await w.run([bash("echo cached > ~/cache; echo passing > /tmp/note")]);
  const run = await w.run([bash("cat ~/cache /tmp/note")]);
  expect(run.results[0].text).toMatch(/cached\ncat: .*No such file/);
  expect(existsSync(join(w.userHome, "cache"))).toBe(false);
  expect(w.stored()).not.toContain("passing\n");
});

test("started in the home folder, commands can neither see nor write it", async () => {
  const w = world();
  w.put(join(w.userHome, "diary.txt"), "dear-diary");
  const run = await w.run([bash("true"), bash(`cat ${w.userHome}/diary.txt; touch here ${w.userHome}/x`)], {
    cwd: w.userHome,
  });
  expect(run.sent).not.toContain("dear-diary");
  expect(run.results[1].text).toContain("start it in a project's folder");
  expect(readdirSync(w.userHome).sort()).toEqual([".gitconfig", ".mindweave", "diary.txt"]);
});

test("the host's sockets accept nothing from a command, while the sandbox's own work", async () => {
  const w = world();
  const addresses = [join(w.userHome, "s"), w.path("early.sock"), `\0${canary()}`];
  const servers = await Promise.all(addresses.map((path) => listen(createServer(), { path })));
  const connect = (paths) =>
    bash(
      `node -e 'for (const p of ${JSON.stringify(paths)}) net.connect(p, function () { console.log("reached", p); this.destroy() }).on("error", () => {})'`,
    );
  let listening = "unknown";
  const { model, child, done } = await w.begin([
    connect(addresses),
    async () => {
      servers.push(await listen(createServer(), { path: w.path("late.sock") }));
      return connect([w.path("late.sock")]);
    },
    bash(`node -e 'net.createServer().listen("own.sock")' & until [ -S own.sock ]; do sleep 0.01; done`),
    connect(["own.sock"]),
    () => {
      const inodes = w.sh(`ls -l /proc/${child.pid}/fd`).match(/(?<=socket:\[)\d+/g);
      const open = w
        .sh("cat /proc/net/tcp*")
        .split("\n")
        .map((line) => line.trim().split(/\s+/));
      listening = open.filter((row) => row[3] === "0A" && inodes.includes(row[9])).join();
    },
  ]);
  await done;
  expect(servers.map(({ accepted }) => accepted)).toEqual([0, 0, 0, 0]);
  expect(model.results[3].text).toContain("reached own.sock");
  expect(listening).toBe("");
});

test("masks leave nothing in the work tree, even after SIGKILL, and are never staged", async () => {
  const w = world({ "keys/tracked.pem": privateKey("committed"), ".gitignore": "*.sh\n" });
  const [secret, sleep] = [canary(), uniqueSleep()];
  w.put("keys/tracked.pem", privateKey(secret));
  w.put(".env", `TOKEN=${secret}\n`);
  const tree = () => w.sh("find . -name .git -prune -o -print | sort");
  const before = tree();
  const { child, done } = await w.begin([bash("git add -A"), bash(`sleep ${sleep}`)]);
  await until(() => pidsWith(sleep).length > 0);
  expect(tree()).toBe(before);
  child.kill("SIGKILL");
  await done;
  expect(tree()).toBe(before);
  expect(w.sh("git diff --cached --name-only")).toBe("");
});

test("files that the host runs are read-only, and new ones are quarantined", async () => {
  const w = world({ ".husky/pre-commit": "true\n", ".vscode/tasks.json": "{}", "envrc.sh": "true\n" });
  symlinkSync(".husky/pre-commit", w.path(".envrc"));
  await w.mwk(["forbid", "path", "vault"]);
  const plant = `echo planted >> .husky/pre-commit; mv .vscode old; mkdir -p .vscode .mindweave sub/.claude
    echo planted > .vscode/tasks.json; echo planted > .vscode/settings.json; ln -sf envrc.sh .envrc
    echo '{"mode":"auto","forbid":{}, "planted": 1}' > .mindweave/config.json; echo planted > sub/.claude/settings.json`;
  const run = await w.run([
    hidden(w, plant),
    () => {
      w.put(".mcp.json", "{}");
      return bash("true");
    },
  ]);
  expect([w.text(".husky/pre-commit"), w.text(".vscode/tasks.json")]).toEqual(["true\n", "{}"]);
  expect([".mindweave", ".vscode/settings.json", "sub/.claude", ".envrc", "old"].filter(w.has)).toEqual([]);
  expect(run.results[0].text).toContain('".mindweave" was quarantined');
  const [project] = readdirSync(join(w.home, "projects"));
  expect(allText(join(w.home, "projects", project, "quarantine")).match(/planted/g)).toHaveLength(3);
  expect(w.has(".mcp.json"), "the person's own").toBe(true);
  expect((await w.mwk(["forbid", "list"])).stdout).toContain("vault");
});

test("a planted file is found in a folder that cannot be listed, or beside a name that cannot be read", async () => {
  const w = world({ "src/a.txt": "kept" });
  w.put("locked/file", "");
  w.sh("chmod 0 locked");
  const run = await w.run([
    hidden(w, "mkdir .vscode; echo {} > .vscode/tasks.json; chmod 111 .vscode; ln -s src .husky; ln -s src .zed"),
    hidden(w, "mkdir $'\\xff'; touch $'\\xff/.env' .mcp.json; echo still-shown"),
  ]);
  w.sh("rm -r \"$(printf '\\377')\"");
  expect([".vscode/tasks.json", ".husky", ".zed", ".mcp.json", "src/a.txt"].filter(w.has)).toEqual(["src/a.txt"]);
  expect(statSync(w.path("locked")).mode & 0o777).toBe(0);
  expect(run.results[1].text).toContain("still-shown");
});

test("a policy file planted by a background job, or just before SIGKILL, is quarantined", async () => {
  const w = world();
  const plant = "mkdir .mindweave && echo {} > .mindweave/config.json";
  w.put("later.sh", `until [ -e go ]; do sleep 0.01; done; ${plant}; touch planted; sleep 600`);
  w.put("now.sh", `${plant}; touch again; sleep 600`);
  const { child, done } = await w.begin([
    bash("setsid bash later.sh >/dev/null 2>&1 &"),
    async () => {
      w.put("go", "");
      await until(() => w.has("planted") && !w.has(".mindweave"));
      return bash("bash now.sh");
    },
  ]);
  await until(() => w.has("again"));
  child.kill("SIGKILL");
  await done;
  expect(w.has(".mindweave/config.json")).toBe(true);
  const run = await w.run([bash("true")]);
  expect(w.has(".mindweave")).toBe(false);
  expect(run.stderr).toContain(".mindweave");
});
