/** What a helper program can reach, besides the toolchains on PATH and a home folder and /tmp of its own. */
export interface ServerProfile {
  /** With the same masks as the shell. A server is stopped when a new mask is needed: start it again. */
  project: "none" | "read" | "write";
  /** Hosts that it may reach through the proxy. */
  hosts?: string[];
  /** Any other host is put to the person, once for this program in this project, instead of being refused. */
  asksForHosts?: boolean;
  /** Absolute paths outside the project that it may read, such as its own code. */
  read?: string[];
}

export interface ServerRequest {
  /** Among the caller's servers. It also selects the home folder, which is kept. */
  id: string;
  command: string;
  args: string[];
  env?: Record<string, string>;
  /** Variables whose values the kernel takes from the vault, where they were saved for this plugin and id. */
  secrets?: string[];
  profile: ServerProfile;
  /** It starts in its own home folder, where nothing in the project can pass for its code. */
  startsAtHome?: boolean;
  /** Files by relative path, shown read-only in /code. Such a program's home folder is not kept. */
  code?: Record<string, Uint8Array>;
}

export interface ServerOperations {
  /** Runs a program until it exits or this call is cancelled. Make the call under a lease to keep it. */
  "servers.run": {
    args: ServerRequest;
    event: { type: "started" } | { type: "stdout"; bytes: Uint8Array };
    /** `stderr` is its redacted end. */
    result: { exitCode?: number; stderr: string };
  };
  /** `end` then closes its input. */
  "servers.write": { args: { id: string; bytes: Uint8Array; end?: boolean } };
}
