import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { dirname, join, relative, resolve } from "node:path";
import { buildSync } from "esbuild";
import { expect, test } from "vitest";
import { REPOSITORY } from "../support/world.ts";

const textOf = (path) => readFileSync(join(REPOSITORY, path), "utf8");
const filesIn = (folder, ending = ".ts") =>
  readdirSync(join(REPOSITORY, folder), { recursive: true })
    .filter((name) => name.endsWith(ending))
    .map((name) => join(folder, name));
const pureModules = JSON.parse(textOf("sandbox/pure-modules.json"));
const manifests = filesIn("manifests", ".json")
  .filter((path) => !path.endsWith(".schema.json"))
  .map((path) => JSON.parse(textOf(path)));

const importsIn = (folder) =>
  filesIn(folder).flatMap((file) =>
    [...textOf(file).matchAll(/^(?:import|export)( type)?\b[^;"`]*?"([^"]+)"|\b(?:import|require)\(["`]([^"`]+)/gm)]
      .map(([, isType, fixed, dynamic]) => ({ file, isType: Boolean(isType), name: fixed ?? dynamic }))
      .map((one) => ({
        ...one,
        target: one.name.startsWith(".") && relative(REPOSITORY, resolve(REPOSITORY, dirname(file), one.name)),
      })),
  );

test.for([
  ["sandbox", /^sandbox\//],
  ["capabilities", /^(capabilities|sandbox)\//],
  ["kernel", /^(kernel|capabilities|sandbox)\//],
])("%s imports only from its own layer and those below", ([folder, allowed]) => {
  const imports = importsIn(folder).filter(({ target }) => target);
  expect(imports.length).toBeGreaterThan(20);
  expect(imports.filter(({ target }) => !allowed.test(target))).toEqual([]);
});

test("the kernel does not depend on its command line", () => {
  expect(
    importsIn("kernel").filter(({ file, target }) => !file.startsWith("kernel/cli/") && /^kernel\/cli\//.test(target)),
  ).toEqual([]);
});

test("a plugin imports only itself, the SDK and libraries, and no I/O module of Node", () => {
  const folders = ["plugins/sdk/", ...manifests.map(({ entry }) => `plugins/${dirname(entry)}/`)];
  const isAllowed = ({ file, isType, name, target }) => {
    if (!target) return isType || !isBuiltin(name) || pureModules.includes(name.replace("node:", ""));
    if (file.startsWith("plugins/sdk/") && target.startsWith("capabilities/"))
      return target === "capabilities/visible.ts" || (isType && target === "capabilities/contract.ts");
    return target.startsWith("plugins/sdk/") || target.startsWith(folders.find((folder) => file.startsWith(folder)));
  };
  expect(importsIn("plugins").filter((one) => !isAllowed(one))).toEqual([]);
});

test("no plugin's bundle holds an I/O module", () => {
  const entryPoints = filesIn("dist/plugins", "js");
  const options = { absWorkingDir: REPOSITORY, bundle: true, platform: "node", packages: "external", outdir: "unused" };
  const { inputs } = buildSync({ ...options, entryPoints, metafile: true, write: false, logLevel: "silent" }).metafile;
  const required = Object.values(inputs).flatMap(({ imports }) => imports.map(({ path }) => path.replace("node:", "")));
  expect(required).toContain("path");
  expect(required.filter((name) => isBuiltin(name) && !pureModules.includes(name))).toEqual([]);
});

test("the kernel names no provider, tool plugin or front end", () => {
  const names = manifests.filter(({ providers, frontend }) => providers || frontend).map(({ name }) => name);
  const naming = new RegExp(`"(${[...names, "bash", "grep", "edit"].join("|")})"`);
  expect(filesIn("kernel").filter((file) => !file.startsWith("kernel/cli/") && naming.test(textOf(file)))).toEqual([]);
});

test("the published schemas are those of the source", () => {
  const run = spawnSync(process.execPath, ["scripts/schemas.mjs", "--check"], { cwd: REPOSITORY, encoding: "utf8" });
  expect([run.status, run.stderr]).toEqual([0, ""]);
});
