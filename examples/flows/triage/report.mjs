import { json } from "node:stream/consumers";

const { jobs, verdicts } = await json(process.stdin);
const cell = (text) => text.replace(/[\\|<>[\]`]/g, "\\$&").replace(/\s+/g, " ");
const rows = verdicts.map(
  ({ kind, cause, next }, at) =>
    `| [${cell(jobs[at].name)}](${jobs[at].page}) | ${kind} | ${cell(cause)} | ${cell(next)} |`,
);
const table = ["| Job | Kind | Cause | Next step |", "|---|---|---|---|", ...rows].join("\n");
console.log(`# Failed jobs\n\n${rows.length > 0 ? table : "None."}`);
