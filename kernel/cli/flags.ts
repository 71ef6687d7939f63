/** The flags of a run. Each has its words for `--help`. */
export const FLAGS = {
  print: { type: "boolean", short: "p", help: "run one turn without the terminal interface and print the answer" },
  json: { type: "boolean", help: "with -p, write one event per line" },
  model: { type: "string", value: "PROVIDER/ID", help: "the model, such as anthropic/claude-sonnet-5" },
  mode: { type: "string", value: "MODE", help: "auto, architect or sentinel" },
  continue: { type: "boolean", short: "c", help: "go on with this project's last session" },
  resume: { type: "string", value: "ID", help: "go on with a saved session" },
  fork: { type: "boolean", help: "with --continue or --resume, work on a copy" },
  "budget-usd": { type: "string", value: "N", help: "spend at most this many dollars" },
  record: { type: "string", value: "FILE", help: "save the model's replies in this file" },
  replay: { type: "string", value: "FILE", help: "take the model's replies from a recording" },
  ui: { type: "string", value: "NAME", help: "the front end to start" },
  cwd: { type: "string", value: "DIR", help: "start in this folder" },
  "add-dir": { type: "string", multiple: true, value: "DIR", help: "another folder that the agent may change" },
  verbose: { type: "boolean", help: "write a diagnostic log" },
  version: { type: "boolean", short: "v", help: "print the version" },
  help: { type: "boolean", short: "h", help: "show this help" },
} as const;

declare const MWK_VERSION: string;
declare const MWK_SUBCOMMANDS: string[];

export const VERSION = MWK_VERSION;
/** The names of the files in `commands/`. */
export const SUBCOMMANDS = MWK_SUBCOMMANDS;
