import { existsSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { readText } from "../../sandbox/disk.ts";
import { toFailure } from "../../sandbox/errors.ts";
import { isInside } from "../../sandbox/paths.ts";
import type { Call } from "../host.ts";

const FILE_NAME = "AGENTS.md";
const MAX_CHARACTERS = 40_000;

interface Instructions {
  source: string;
  text: string;
}

/** From the project's root down to `folder`. */
function foldersDownTo(root: string, folder: string): string[] {
  if (!isInside(root, folder)) return [];
  return folder === root ? [root] : [...foldersDownTo(root, dirname(folder)), folder];
}

/** Through the guard, like any read: the name may be a link to a secret. */
async function readIn(call: Call, folders: string[]): Promise<Instructions[]> {
  const found: Instructions[] = [];
  for (const path of folders.map((folder) => join(folder, FILE_NAME)).filter((file) => existsSync(file))) {
    const source = relative(call.host.project.root, path);
    const warn = (text: string) => call.session.publish({ type: "notice", level: "warning", text });
    try {
      const { bytes } = await call.borrow("files.read", (reader) => reader.call("files.read", { path }));
      const text = new TextDecoder().decode(bytes).replaceAll("\r\n", "\n").trim();
      if (text.length > MAX_CHARACTERS) warn(`Only the first ${MAX_CHARACTERS} characters of ${source} are used.`);
      if (text) found.push({ source, text: text.slice(0, MAX_CHARACTERS).toWellFormed() });
    } catch (error) {
      warn(`${source} was not read. ${toFailure(error).message}`);
    }
  }
  return found;
}

/** The person's own file, then the project's from its root down to the working folder. */
export async function startingInstructions(call: Call): Promise<Instructions[]> {
  const { project, redactor } = call.host;
  const own = readText(join(project.home, FILE_NAME))?.trim().slice(0, MAX_CHARACTERS);
  const shared = await readIn(call, foldersDownTo(project.root, project.cwd));
  // A flow's step behaves the same whoever runs it.
  return own && !call.context.step
    ? [{ source: `the user's ${FILE_NAME}`, text: redactor.text(own) }, ...shared]
    : shared;
}

const createVisited = () => new Set<string>();

/** The instructions for the folders above `path` that this conversation has not been in before. */
export async function nestedInstructions(call: Call, path: string): Promise<string> {
  if (!call.scopes("conversation")) return "";
  const { root, cwd } = call.host.project;
  const visited = call.session.resources.use(createVisited);
  const keyOf = (folder: string) => `${call.context.agent} ${folder}`;
  const folders = foldersDownTo(root, dirname(resolve(cwd, path))).filter(
    (folder) => !isInside(folder, cwd) && !visited.has(keyOf(folder)) && !folder.includes("node_modules"),
  );
  for (const folder of folders) visited.add(keyOf(folder));
  const found = await readIn(call, folders);
  return found.map(({ source, text }) => `Instructions for this folder, from ${source}:\n${text}`).join("\n\n");
}
