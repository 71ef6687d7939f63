// npm run bench [-- NAME [ARGUMENT…]]: runs one benchmark of this folder, or all of them.
// The peers, and the Node that every agent runs on, are installed into PEERS on first use.
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";

const PACKAGES = [
  "node@24",
  "@anthropic-ai/claude-code",
  "@openai/codex",
  "@earendil-works/pi-coding-agent",
  "opencode-ai",
];
const PEERS = process.env.PEERS ?? join(homedir(), ".cache", "mwk-bench");
const nodeFolder = join(PEERS, "node_modules/node/bin");

const all = readdirSync(import.meta.dirname).flatMap((file) => /^(?!run\.)(.+)\.mjs$/.exec(file)?.[1] ?? []);
const [name, ...args] = process.argv.slice(2);
if (name && !all.includes(name)) {
  console.error(`There is no benchmark "${name}". There are: ${all.join(", ")}.`);
  process.exit(2);
}
if (!existsSync(nodeFolder)) {
  mkdirSync(PEERS, { recursive: true });
  execFileSync("npm", ["install", "--prefix", PEERS, ...PACKAGES], { stdio: "inherit" });
}
for (const one of name ? [name] : all) {
  console.log(`\n== ${one}`);
  const env = { ...process.env, PEERS, PATH: nodeFolder + delimiter + process.env.PATH };
  const argv = ["--no-warnings", join(import.meta.dirname, `${one}.mjs`), ...args];
  if (spawnSync(join(nodeFolder, "node"), argv, { stdio: "inherit", env }).status !== 0) process.exitCode = 1;
}
