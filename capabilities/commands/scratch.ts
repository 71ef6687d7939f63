import { join } from "node:path";
import { makeScratch, removeTree } from "../../sandbox/shell/scratch.ts";
import type { Session } from "../host.ts";

function create({ host }: Session) {
  const path = makeScratch(join(host.project.state, "shell", "scratch"));
  return { path, dispose: () => removeTree(path) };
}

/** For a session's stand-ins, long output and /tmp. No sandbox sees the folder itself. */
export const scratchOf = (session: Session): string => session.resources.use(create).path;
