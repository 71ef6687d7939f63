// What a session has changed, as a unified diff with nothing in it that the file tools would withhold.
import { isUtf8 } from "node:buffer";
import { look } from "../../sandbox/workspace/entries.ts";
import type { Call } from "../host.ts";
import { workspaceOf } from "../workspace.ts";
import { capturer, forbiddenTest } from "./capture.ts";
import { recorderOf } from "./recorder.ts";
import { shownPath } from "./undo.ts";
import { type Content, contentOf, isSame, type Version } from "./version.ts";

const MAX_FILE_BYTES = 1 << 20;
const MAX_DIFF_LENGTH = 2 << 20;
const MAX_EDITS = 5000;

export function sessionDiff({ host, session }: Call): Promise<string> {
  const recorder = recorderOf(host);
  const { store, turns } = recorder;
  const workspace = workspaceOf(host);

  /** Undefined where it cannot be shown as text. */
  const textOf = async (content: Content): Promise<string | undefined> => {
    if (content.kind === "link") return `link to ${content.target}\n`;
    if (content.kind !== "file") return content.kind === "uncovered" ? undefined : "";
    const bytes = content.size <= MAX_FILE_BYTES ? await store.blocks.get(content) : undefined;
    return !bytes || bytes.includes(0)
      ? undefined
      : host.redactor.text(bytes.toString(isUtf8(bytes) ? "utf8" : "latin1"));
  };

  return recorder.inOrder(async () => {
    await (turns.size > 0 ? recorder.refresh() : workspace.sync());
    const first = new Map<string, [before: Version, after: Version]>();
    const add = (path: string, before: Version, after: Version) =>
      first.set(path, [first.get(path)?.[0] ?? before, after]);
    for (const step of store.ids("undo").map((id) => store.step("undo", id))) {
      if (step.session === session.id) for (const change of step.changes) add(...change);
    }
    for (const turn of turns.values()) {
      if (turn.session === session.id) for (const [path, change] of turn.changes) add(path, ...change);
    }

    const { createTwoFilesPatch, FILE_HEADERS_ONLY } = await import("diff");
    const capture = capturer(host, store.blocks, workspace.roots);
    const isForbidden = forbiddenTest(host);
    let diff = "";
    for (const [at, [path, [before, last]]] of [...first].sort(([a], [b]) => (a < b ? -1 : 1)).entries()) {
      if (diff.length > MAX_DIFF_LENGTH) return `${diff}${first.size - at} more paths are not shown.\n`;
      const now = capture(path, look(path), { previous: last });
      if (isSame(before, now) || isForbidden(path)) continue;
      await store.blocks.flush();
      const [old, fresh] = [contentOf(before), contentOf(now)];
      const name = shownPath(host, path);
      const isHidden = workspace.kindOf(path) === "secret" || workspace.kindOf(path) === "assistant";
      const [oldText, freshText] = isHidden ? [] : [await textOf(old), await textOf(fresh)];
      if (!isHidden && [old, fresh].every(({ kind }) => kind === "folder" || kind === "absent")) continue;
      const names = [
        old.kind === "absent" ? "/dev/null" : `a/${name}`,
        fresh.kind === "absent" ? "/dev/null" : `b/${name}`,
      ] as const;
      const options = { context: 3, maxEditLength: MAX_EDITS, headerOptions: FILE_HEADERS_ONLY };
      const canShow = oldText !== undefined && freshText !== undefined && oldText !== freshText;
      const patch = canShow && createTwoFilesPatch(...names, oldText, freshText, undefined, undefined, options);
      diff += patch || `Files ${names[0]} and ${names[1]} differ\n`;
    }
    store.blocks.forget();
    return diff;
  });
}
