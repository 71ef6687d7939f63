export interface CommandRequest {
  command: string;
  /** By default two minutes, and none for a background job. */
  timeoutSeconds?: number;
}

export interface CommandResult {
  /** Names the command for `commands.output` and `commands.stop`. */
  job: string;
  status: "exited" | "running" | "timeout" | "stopped";
  exitCode?: number;
  /** Redacted, and cut to its head and tail. */
  output: string;
  omittedBytes: number;
  /** The `offset` at which `commands.output` gives what was omitted. */
  omittedFrom?: number;
  /** The kernel's own words on what the sandbox blocked, and how to ask for it. */
  notes: string[];
}

export interface JobInfo {
  job: string;
  command: string;
  status: CommandResult["status"];
}

/** The events of a command are its output, as it comes. */
export interface CommandOperations {
  "commands.run": {
    /** `beyond` asks for one of the two ways past the sandbox: real secret files, or no sandbox at all. */
    args: CommandRequest & { background?: boolean; beyond?: "secrets" | "host" };
    event: string;
    result: CommandResult;
  };
  /** The same in a sandbox that can change nothing. */
  "commands.inspect": { args: CommandRequest; event: string; result: CommandResult };
  /** Output from `offset`, or by default what has come since the last look. It can first wait for the job to end. */
  "commands.output": { args: { job: string; offset?: number; waitSeconds?: number }; result: CommandResult };
  "commands.stop": { args: { job: string }; result: CommandResult };
  "commands.jobs": { result: JobInfo[] };
}
