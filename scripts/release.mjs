// Builds the package into release/, with its SHA-256 checksums.
import { execSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { root } from "./bundle.mjs";

const folder = join(root, "release");
rmSync(folder, { recursive: true, force: true });
mkdirSync(folder);
// Packing runs `prepare`, which builds.
execSync("npm pack --silent --pack-destination release", { cwd: root, stdio: ["ignore", "ignore", "inherit"] });
const checksum = (name) =>
  createHash("sha256")
    .update(readFileSync(join(folder, name)))
    .digest("hex");
const sums = readdirSync(folder)
  .map((name) => `${checksum(name)}  ${name}\n`)
  .join("");
writeFileSync(join(folder, "SHA256SUMS"), sums);
process.stdout.write(sums);
