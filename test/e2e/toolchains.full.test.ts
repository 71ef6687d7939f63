// Ordinary work with real toolchains, and package mirrors on loopback.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { approveAll } from "../capabilities/commands/support.ts";
import { webServer } from "../support/servers.ts";
import { bash, canary, world } from "../support/world.ts";

const TIMEOUT = { timeout: 170 };

function onThisMachine(command) {
  const { status, stdout } = spawnSync("sh", ["-c", command], { encoding: "utf8" });
  return status === 0 ? stdout.trim() : undefined;
}

/** Serves `files` by path, and lets the shell reach that one port. */
async function mirror(w, files) {
  const { port, seen } = await webServer(({ url }, response) => {
    const body = files(`http://127.0.0.1:${port}`)[url];
    response.writeHead(body ? 200 : 404, { "content-type": "text/html" }).end(body);
  });
  w.config({ hosts: [`localhost:${port}`] });
  return { url: `http://127.0.0.1:${port}`, seen };
}

const expectSuccess = ({ results }) => expect(results.filter(({ isError }) => isError)).toEqual([]);

test("a virtual environment and pytest need one approval, for the app's real .env", async ({ skip }) => {
  const python = onThisMachine("python3 -c 'import ensurepip, pytest, sys; print(sys.executable)'");
  if (!python) skip("python3 with venv and pytest is not installed");
  const secret = canary();
  const w = world({
    ".gitignore": ".env\n.venv/\n__pycache__/\n",
    "test_app.py": `import envfile\ndef test_password():\n    assert len(envfile.load()["DB_PASSWORD"]) == ${secret.length}\n`,
  });
  w.put(".env", `DB_PASSWORD=${secret}\n`);
  w.put(
    "../wheel/envfile.py",
    'def load():\n    return dict(l.strip().split("=") for l in open(".env") if "=" in l)\n',
  );
  w.put("../wheel/envfile-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: envfile\nVersion: 1\n");
  w.put("../wheel/envfile-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n");
  w.put("../wheel/envfile-1.dist-info/RECORD", "");
  w.sh(`cd ../wheel && ${python} -m zipfile -c ../wheel.zip *`);
  const name = "envfile-1-py3-none-any.whl";
  const { url } = await mirror(w, () => ({
    "/simple/envfile/": `<a href="/${name}">${name}</a>`,
    [`/${name}`]: readFileSync(w.path("../wheel.zip")),
  }));
  w.put(join(w.userHome, ".config/pip/pip.conf"), `[global]\nindex-url = ${url}/simple\n`);
  const options = { env: { PATH: process.env.PATH, PYENV_ROOT: process.env.PYENV_ROOT } };
  const pytest = ".venv/bin/python -m pytest -q";

  const setUp = await w.run(
    [bash("python3 -m venv --system-site-packages .venv && .venv/bin/pip install envfile", TIMEOUT), bash(pytest)],
    options,
  );
  expect(setUp.results[0].text).toContain("Successfully installed envfile");
  expect(setUp.results[1].text).toMatch(/1 failed.*beyond: "secrets"/s);
  const steps = [bash(pytest, { beyond: "secrets" }), bash("rm -r .venv")];
  expect(await approveAll(w, steps.slice(0, 1), options)).toBe(1);
  const run = await w.run(steps, options);
  expectSuccess(run);
  expect(run.results[0].text).toContain("1 passed");
  for (const each of [setUp, run]) w.expectNoLeak(each, secret);
});

test("cargo test works unasked with rustup's toolchain and the person's mirror", async ({ skip }) => {
  const [rustup, cargo] = [onThisMachine("rustup show home"), onThisMachine("command -v cargo")];
  if (!rustup || !cargo) skip("Rust is not installed with rustup");
  const w = world({
    ".gitignore": "target/\n",
    "Cargo.toml": '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n[dependencies]\nanswer = "1"\n',
    "src/lib.rs": "#[test]\nfn answers() { assert_eq!(answer::get(), 42); }\n",
  });
  w.put("../answer-1.0.0/Cargo.toml", '[package]\nname = "answer"\nversion = "1.0.0"\nedition = "2021"\n');
  w.put("../answer-1.0.0/src/lib.rs", "pub fn get() -> u32 { 42 }\n");
  w.sh("cd .. && tar czf answer.crate answer-1.0.0");
  const crate = readFileSync(w.path("../answer.crate"));
  const cksum = createHash("sha256").update(crate).digest("hex");
  const { url } = await mirror(w, (origin) => ({
    "/config.json": JSON.stringify({ dl: origin }),
    "/an/sw/answer": JSON.stringify({ name: "answer", vers: "1.0.0", deps: [], features: {}, cksum }),
    "/answer/1.0.0/download": crate,
  }));
  const token = canary();
  const source = `[source.crates-io]\nreplace-with = "near"\n[source.near]\nregistry = "sparse+${url}/"\n`;
  w.put(join(w.userHome, ".cargo/config.toml"), `${source}[registry]\ntoken = "${token}"\n`);
  symlinkSync(rustup, join(w.userHome, ".rustup"));
  symlinkSync(dirname(cargo), join(w.userHome, ".cargo/bin"));
  const env = { PATH: `${w.userHome}/.cargo/bin:${w.env.PATH}` };
  const run = await w.run([bash("cargo test", TIMEOUT), bash("rev /.cargo/*")], { env });
  expectSuccess(run);
  expect(run.results[0].text).toContain("test answers ... ok");
  w.expectNoLeak(run, token);
  expect(await w.approvals()).toEqual([]);
});

test("go test works unasked with a toolchain under the home folder, and keeps its modules", async ({ skip }) => {
  const [goroot, python] = [
    onThisMachine("go env GOROOT"),
    onThisMachine("python3 -c 'import sys; print(sys.executable)'"),
  ];
  if (!goroot || !python) skip("Go, or python3 to zip a module, is not installed");
  const w = world({
    "go.mod": "module app\ngo 1.18\nrequire mirror.test/answer v1.0.0\n",
    "app_test.go": `package app\nimport ("testing"; "mirror.test/answer")\nfunc TestAnswer(t *testing.T) { if answer.Get() != 42 { t.Fail() } }\n`,
  });
  const module = "module mirror.test/answer\n";
  w.put("../mirror.test/answer@v1.0.0/go.mod", module);
  w.put("../mirror.test/answer@v1.0.0/answer.go", "package answer\nfunc Get() int { return 42 }\n");
  w.sh(`cd .. && ${python} -c 'import glob, zipfile
with zipfile.ZipFile("answer.zip", "w") as z: [z.write(f) for f in glob.glob("mirror.test/*/*")]'`);
  const { url, seen } = await mirror(w, () => ({
    "/mirror.test/answer/@v/v1.0.0.info": '{"Version":"v1.0.0"}',
    "/mirror.test/answer/@v/v1.0.0.mod": module,
    "/mirror.test/answer/@v/v1.0.0.zip": readFileSync(w.path("../answer.zip")),
  }));
  w.put(join(w.userHome, ".config/go/env"), `GOPROXY=${url}\nGOSUMDB=off\n`);
  w.sh(`mkdir ~/sdk && cp -rL ${goroot} ~/sdk/go`);
  const options = { env: { PATH: `${w.userHome}/sdk/go/bin:${w.env.PATH}` } };
  const first = await w.run([bash("go env GOROOT && go mod tidy && go test", TIMEOUT)], options);
  expectSuccess(first);
  expect(first.results[0].text).toMatch(/home\/sdk\/go\n.*PASS/s);
  const fetched = seen.length;
  expectSuccess(await w.run([bash("go test", TIMEOUT)], options));
  expect([seen.length, await w.approvals()]).toEqual([fetched, []]);
});
