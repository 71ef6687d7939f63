// The mirror's config: the person's settings without credentials, under whatever the sandbox has set for itself.
import { join } from "node:path";
import { type Config, formatConfig, parseConfig, tryConfig } from "./config.ts";
import type { Pass } from "./pass.ts";
import { ownConfig } from "./repository.ts";
import { inPlace } from "./run.ts";
import { comesBack, outward } from "./settings.ts";

const MAX_IMPORTED_SETTINGS = 200;

const differing = (a: Config, b: Config): string[] =>
  [...new Set([...a.keys(), ...b.keys()])].filter((key) => a.get(key)?.join("\0") !== b.get(key)?.join("\0"));

/** Git makes the edit, because it keeps the person's comments and takes the lock. */
async function save({ git, real }: Pass, key: string, values: string[], exists: boolean): Promise<void> {
  const edit = (...args: string[]) =>
    git(["config", "--file", join(real.folder.path, "config"), ...args], { mounts: [inPlace(real.folder.path, true)] });
  if (exists) await edit("--unset-all", key);
  for (const value of values) await edit("--add", "--", key, value);
}

/** Saves the settings of branches that the sandbox changed. */
export async function importConfig(pass: Pass): Promise<void> {
  const { mirror, real } = pass;
  pass.watch.add(`${mirror.folder.path}/config`);
  const text = mirror.folder.text("config", "utf8") ?? "";
  if (text === (mirror.marks.get("config") ?? "")) return;
  const theirs = tryConfig(text);
  if (!theirs?.size) {
    mirror.folder.write("config", Buffer.from(mirror.marks.get("config") ?? ""));
    return;
  }
  const changed = differing(theirs, parseConfig(mirror.marks.get("config")));
  const ours = outward(ownConfig(real.folder.path));
  const changedByPerson = differing(ours, parseConfig(real.marks.get("config")));
  const saved = changed.filter((key) => comesBack(ours, key, theirs.get(key))).slice(0, MAX_IMPORTED_SETTINGS);
  for (const key of saved) {
    if (!ours.has(key) || !changedByPerson.includes(key)) await save(pass, key, theirs.get(key) ?? [], ours.has(key));
  }
  const unsaved = changed.filter((key) => !saved.includes(key) && !/^(submodule|lfs)\.|\.vcs$/.test(key));
  if (unsaved.length) {
    const keys = unsaved.slice(0, 5).join(", ");
    pass.notes.push(`The change to ${keys} holds only in the sandbox, until mwk exits. To keep it, ask the person.`);
  }
  mirror.marks.set("config", text);
}

export function exportConfig({ mirror, real }: Pass, wanted: Config): void {
  const formatted = formatConfig(wanted).toString();
  if (formatted === real.marks.get("config")) return;
  const theirs = parseConfig(mirror.marks.get("config"));
  for (const key of differing(wanted, parseConfig(real.marks.get("config")))) {
    const values = wanted.get(key);
    if (values) theirs.set(key, values);
    else theirs.delete(key);
  }
  const bytes = formatConfig(theirs);
  mirror.folder.write("config", bytes);
  mirror.marks.set("config", bytes.toString());
  real.marks.set("config", formatted);
}
