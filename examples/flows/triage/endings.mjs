import { json } from "node:stream/consumers";

const KEPT_CHARACTERS = 12_000;

/** Clean-up follows the error, so the log is cut at its last error mark. */
function endingOf(log) {
  const text = log.replace(/^\S+Z /gm, "");
  const end = text.includes("##[error]") ? text.lastIndexOf("##[error]") + 500 : text.length;
  return text.slice(Math.max(0, end - KEPT_CHARACTERS), end);
}

const { jobs, logs } = await json(process.stdin);
console.log(JSON.stringify(jobs.map(({ name }, at) => `Job: ${name}\n${endingOf(logs[at] ?? "(no log)")}`)));
