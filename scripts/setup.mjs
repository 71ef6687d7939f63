// Brings a checkout to where it can run: dependencies, build and bubblewrap. It does only what is missing.
// The syntax is kept plain, so that an old Node reaches the message below.
import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, statSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const root = dirname(dirname(fileURLToPath(import.meta.url)));
const SOURCES = ["kernel", "capabilities", "sandbox", "plugins", "manifests", "scripts", "examples", "package.json"];
const INSTALLERS = {
  "apt-get": "apt-get update -qq && apt-get install -y -qq bubblewrap",
  dnf: "dnf install -y bubblewrap",
  pacman: "pacman -S --noconfirm --needed bubblewrap",
  zypper: "zypper --non-interactive install bubblewrap",
  apk: "apk add bubblewrap bash",
};

const say = (text) => console.error(`mwk: ${text}`);
const onPath = (name) => (process.env.PATH || "").split(delimiter).some((folder) => existsSync(join(folder, name)));
// Standard output belongs to the run that follows.
const succeeds = (command) => spawnSync(command, { cwd: root, shell: true, stdio: ["ignore", 2, 2] }).status === 0;

function stop(text, code = 1) {
  say(text);
  process.exit(code);
}

function changedAt(path) {
  if (!existsSync(path)) return 0;
  const stat = statSync(path);
  const below = stat.isDirectory() ? readdirSync(path).map((name) => changedAt(join(path, name))) : [];
  return Math.max(stat.mtimeMs, ...below);
}

function installBubblewrap() {
  const manager = Object.keys(INSTALLERS).find(onPath);
  if (!manager) return say("the sandbox needs bubblewrap. Install it with your system's package manager.");
  const command = `sh -c '${INSTALLERS[manager]}'`;
  const mayInstall = process.getuid() === 0 || spawnSync("sudo", ["-n", "true"]).status === 0;
  if (mayInstall) say("installing bubblewrap, for the sandbox");
  if (!mayInstall || !succeeds(process.getuid() === 0 ? command : `sudo -n ${command}`))
    say(`the sandbox needs bubblewrap. Install it with:\n  sudo ${command}`);
}

const [major, minor] = process.versions.node.split(".").map(Number);
if (major < 20 || (major === 20 && minor < 19))
  stop(`this is Node ${process.versions.node}, and mwk needs 20.19 or newer. Get it at nodejs.org.`, 2);

if (changedAt(join(root, "node_modules/.package-lock.json")) < changedAt(join(root, "package-lock.json"))) {
  say("installing dependencies");
  // Installing from a git URL with --global passes that setting on to this npm.
  if (
    !succeeds("npm ci --global=false --prefix=. --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error")
  )
    stop("the dependencies could not be installed. Check your network, then try again.");
}
if (changedAt(join(root, "dist/mwk.cjs")) < Math.max(...SOURCES.map((name) => changedAt(join(root, name))))) {
  say("building");
  if (!succeeds(`"${process.execPath}" scripts/build.mjs`)) stop("the build failed.");
}
// Installing the package must not install anything else.
if (process.platform === "linux" && !onPath("bwrap") && process.env.npm_lifecycle_event !== "prepare")
  installBubblewrap();
