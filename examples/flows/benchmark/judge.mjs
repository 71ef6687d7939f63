import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { json } from "node:stream/consumers";
import { isDeepStrictEqual } from "node:util";

/** Each answer runs in a process of its own, which never sees the expected values. */
function passes({ checks }, answer) {
  if (!answer) return false;
  writeFileSync("/tmp/answer.mjs", answer.source);
  const program = `import("/tmp/answer.mjs").then((answer) => require("node:fs").writeSync(3,
    JSON.stringify(${JSON.stringify(checks.map(([given]) => given))}.map((given) => answer.default(given)))))`;
  const stdio = ["ignore", "ignore", "ignore", "pipe"];
  const { status, output } = spawnSync(process.execPath, ["-e", program], { stdio, timeout: 10_000, encoding: "utf8" });
  const expected = checks.map(([, value]) => value);
  return status === 0 && isDeepStrictEqual(JSON.parse(output[3] || "null"), expected);
}

const { cases, answers } = await json(process.stdin);
console.log(JSON.stringify(cases.map((one, at) => passes(one, answers[at]))));
