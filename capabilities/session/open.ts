import { findSession, logOf, readLog, sessionFile } from "../conversation/log.ts";
import type { Host, Session } from "../host.ts";

/** A new session, a saved one, or a new one that starts as a copy of a saved one. */
export async function openSession(host: Host, { resume, fork }: { resume?: string; fork?: string }): Promise<Session> {
  const session = host.openSession(resume && findSession(host.project, resume));
  try {
    if (resume) logOf(session).load();
    else if (fork) logOf(session).append(readLog(sessionFile(host.project, findSession(host.project, fork))).entries);
    return session;
  } catch (error) {
    await session.close();
    throw error;
  }
}

/** What the front end wants to run after it. */
export const createSequel = () => ({ demo: false });
