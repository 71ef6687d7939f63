import { existsSync, realpathSync } from "node:fs";
import { MwkError } from "../../sandbox/errors.ts";
import { isInside } from "../../sandbox/paths.ts";
import { findSession, logOf, readLog, sessionFile } from "../conversation/log.ts";
import type { Budget, Host, Session } from "../host.ts";

/** A new session, a saved one, or a new one that starts as a copy of a saved one. */
export async function openSession(
  host: Host,
  { resume, fork }: { resume?: string; fork?: string },
  shared?: Budget,
): Promise<Session> {
  const session = host.openSession(resume && findSession(host.project, resume), shared);
  try {
    if (resume) logOf(session).load();
    else if (fork) logOf(session).append(readLog(sessionFile(host.project, findSession(host.project, fork))).entries);
    return session;
  } catch (error) {
    await session.close();
    throw error;
  }
}

/** One kernel serves one project, and an editor that means another must not be served this one. */
export function checkFolder({ project: { root } }: Host, folder: string): void {
  if (existsSync(folder) && isInside(root, realpathSync.native(folder))) return;
  throw new MwkError("invalid", `This mwk works in ${root}, not in ${folder}. Start it there, or add --cwd.`);
}

/** What the front end wants to run after it. */
export const createSequel = () => ({ demo: false });
