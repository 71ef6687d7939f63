import { spawnSync } from "node:child_process";

// npm exits with 1 both when something is outdated and when it fails.
const { stdout, stderr } = spawnSync("npm", ["outdated", "--json"], { encoding: "utf8" });
const report = JSON.parse(stdout);
if (report.error?.summary) throw new Error(stderr);
const packages = Object.entries(report).map(([name, found]) => ({ name, ...[found].flat()[0] }));
const behind = packages.filter(({ current, wanted, latest }) => (current ?? wanted) !== latest);
console.log(JSON.stringify(behind.map(({ name, latest }) => ({ name, latest }))));
