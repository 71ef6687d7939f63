// Builds `mwk/sdk`. Its folder is also a package named mwk, which a plugin's sandbox mounts under /node_modules.
import { execFile } from "node:child_process";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { build } from "esbuild";

const root = fileURLToPath(new URL("..", import.meta.url));
const entry = "plugins/sdk/index.ts";

export async function buildSdk(distFolder) {
  const folder = join(distFolder, "sdk");
  await mkdir(folder, { recursive: true });
  const exports = { "./sdk": { types: "./types/plugins/sdk/index.d.ts", default: "./index.js" } };
  await Promise.all([
    writeFile(join(folder, "package.json"), JSON.stringify({ name: "mwk", type: "module", exports })),
    build({ absWorkingDir: root, entryPoints: [entry], outdir: folder, bundle: true, format: "esm", target: "node20" }),
    promisify(execFile)(
      process.execPath,
      [
        ...[join(root, "node_modules/typescript/bin/tsc"), entry, "--ignoreConfig", "--noCheck", "--strict"],
        ...["--declaration", "--emitDeclarationOnly", "--rootDir", ".", "--outDir", join(folder, "types")],
        ...["--target", "es2023", "--module", "preserve", "--allowImportingTsExtensions"],
      ],
      { cwd: root },
    ),
  ]);
}
