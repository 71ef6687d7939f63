import { json } from "node:stream/consumers";

const { runs } = await json(process.stdin);
const failed = runs.flatMap(({ jobs }) => jobs).filter(({ conclusion }) => conclusion === "failure");
console.log(JSON.stringify(failed.map(({ name, url, html_url }) => ({ name, url, page: html_url }))));
