/** What a helper program can reach. */
export interface ServerProfile {
  project: "none" | "read" | "write";
  /** Hosts that it may reach through the proxy. */
  hosts?: string[];
}

export interface ServerOperations {
  /** Runs a program until it exits or this call is cancelled. Make the call under a lease to keep it. */
  "servers.run": {
    args: { id: string; command: string; args: string[]; env?: Record<string, string>; profile: ServerProfile };
    event: { type: "started" } | { type: "stdout"; bytes: Uint8Array };
    result: { exitCode?: number; stderr: string };
  };
  "servers.write": { args: { id: string; bytes: Uint8Array } };
}
