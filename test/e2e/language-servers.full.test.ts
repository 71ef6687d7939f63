import { cpSync, existsSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { call, edit, REPOSITORY, read, world, write } from "../support/world.ts";

const SERVERS = join(REPOSITORY, "node_modules/.cache/language-servers/node_modules");
const places = ({ text }) => text.match(/^\S.*?:\d+(?=: )/gm) ?? [];

const TYPESCRIPT = {
  files: {
    "tsconfig.json": '{ "compilerOptions": { "strict": true, "types": [] }, "include": ["src"] }',
    "src/my lib.ts": "export function total(n: number): number {\n  return n;\n}\n",
    "src/app.ts":
      'import { total } from "./my lib";\r\nconst é = "😀", sum: number = total(1);\r\nexport { é, sum };\r\n',
  },
  lib: "src/my lib.ts",
  app: "src/app.ts",
  added: ["src/new.ts", 'import { total } from "./my lib";\ntotal(2);\n'],
  retyped: ["n: number", "n: string | any[]"],
};

const PYTHON = {
  files: {
    "lib.py": "def total(n: int) -> int:\n    return n\n",
    "app.py": 'from lib import total\né, amount = "😀", total(1)\n',
  },
  lib: "lib.py",
  app: "app.py",
  added: ["new.py", "from lib import total\ntotal(2)\n"],
  retyped: ["n: int", "n: str"],
};

/** As `npm install --global` lays them out. */
function installGlobally(w) {
  const prefix = join(w.userHome, ".npm-global");
  cpSync(SERVERS, join(prefix, "lib/node_modules"), { recursive: true, verbatimSymlinks: true });
  mkdirSync(join(prefix, "bin"));
  symlinkSync("../lib/node_modules/pyright/langserver.index.js", join(prefix, "bin/pyright-langserver"));
  symlinkSync(
    "../lib/node_modules/typescript-language-server/lib/cli.mjs",
    join(prefix, "bin/typescript-language-server"),
  );
  return { PATH: `${prefix}/bin:${w.env.PATH}` };
}

/** The compiler that mwk itself is built with, as a dependency of the project. */
function installInProject(w) {
  for (const name of ["typescript", "@typescript"])
    cpSync(join(REPOSITORY, "node_modules", name), w.path(`node_modules/${name}`), { recursive: true });
  w.put(".gitignore", "node_modules\n");
  mkdirSync(w.path("node_modules/.bin"));
  symlinkSync("../typescript/bin/tsc", w.path("node_modules/.bin/tsc"));
}

describe.each([
  ["typescript-language-server", TYPESCRIPT, installGlobally],
  ["the TypeScript 7 compiler", TYPESCRIPT, installInProject],
  ["pyright", PYTHON, installGlobally],
])("%s", (_, { files, lib, app, added, retyped }, install) => {
  test("finds definitions and references, and reports the errors that edits make", async ({ skip }) => {
    skip(install === installGlobally && !existsSync(SERVERS), "scripts/setup-full.sh installs the language servers");
    const w = world(files);
    const diagnostics = call("diagnostics", { path: app });
    const references = call("references", { path: lib, line: 1, symbol: "total" });
    const run = await w.run(
      [
        [call("definition", { path: app, line: 2, symbol: "total" }), references, diagnostics, read(app)],
        edit(app, "total(1)", 'total("1")'),
        edit(app, 'total("1")', "total(1)"),
        write(...added),
        references,
        () => {
          w.put(lib, files[lib].replace(...retyped));
          return diagnostics;
        },
        call("definition", { path: app, line: 2, symbol: "absent" }),
      ],
      { env: install(w) },
    );
    const [definition, before, clean, , broken, mended, , after, elsewhere, wrong] = run.results;
    expect(places(definition), definition.text).toEqual([`${lib}:1`]);
    expect(places(before)).toEqual([`${app}:1`, `${app}:2`, `${lib}:1`]);
    expect(clean.text).toBe("No errors or warnings.");
    expect(broken.text).toMatch(/2:\d+ error: Argument of type/);
    expect(mended.text).toBe("Made 1 replacement.");
    expect(places(after)).toContain(`${added[0]}:2`);
    expect(elsewhere.text).toMatch(/2:\d+ error: Argument of type/);
    expect(wrong.text).toContain("Line 2 does not hold that symbol");
    expect(await w.approvals()).toEqual([]);
  });
});
