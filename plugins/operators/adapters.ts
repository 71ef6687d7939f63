import { type Failure, fail } from "../sdk/index.ts";
import { json, type Operator } from "./output.ts";

const MAX_LISTED = 10_000;

const decode = (bytes: Uint8Array) => new TextDecoder().decode(bytes);

const read: Operator<"read"> = async ({ path, shown, format }, kernel) => {
  const { bytes, entries } = await kernel.call("files.read", { path });
  return entries ? json(entries) : { text: decode(bytes), format, subject: shown };
};

const write: Operator<"write"> = async ({ path, shown, text }, kernel) => {
  const replaces = await kernel.call("files.read", { path }).then(
    ({ hash }) => hash,
    (error: Failure) => (error.code === "not_found" ? undefined : Promise.reject(error)),
  );
  const { hash } = await kernel.call("files.write", { path, replaces, bytes: new TextEncoder().encode(text) });
  return json({ path: shown, hash });
};

const glob: Operator<"glob"> = async ({ pattern, root, cwd }, kernel) => {
  const { paths, truncated } = await kernel.call("search.glob", { pattern, path: root, limit: MAX_LISTED });
  if (truncated) fail("invalid", `More than ${paths.length} files match. Narrow the pattern.`);
  // The search gives paths from the working folder, or whole ones outside it.
  return json(paths.map((path) => (path.startsWith(root) ? path : `${cwd}/${path}`).slice(root.length + 1)));
};

const http: Operator<"http"> = async ({ request, format }, kernel) => {
  const { url, status, headers, body } = await kernel.call("network.request", request);
  const [text, from] = [decode(body), url.replace(/[?#].*/s, "")];
  if (status >= 300) fail("failed", `${from} answered ${status}. ${text.slice(0, 300).toWellFormed()}`);
  const saysJson = text !== "" && /[/+]json\b/i.test(headers["content-type"] ?? "");
  return { text, format: format ?? (saysJson ? "json" : "text"), subject: `The answer from ${from}` };
};

const tool: Operator<"tool"> = async ({ name, args, format }, kernel) => {
  const { text, isError } = await kernel.call("tools.call", { name, args });
  return isError ? fail("failed", text) : { text, format, subject: `The result of ${name}` };
};

export const adapters = { read, write, glob, http, tool };
