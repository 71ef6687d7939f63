import { isatty } from "node:tty";
import * as z from "zod/mini";
import { type Family, plain } from "../operation.ts";
import type { TerminalOperations } from "./contract.ts";
import { terminalOf, terminalSize } from "./terminal.ts";

const DESCRIBING = ["TERM", "TERM_PROGRAM", "COLORTERM", "COLORFGBG", "NO_COLOR", "FORCE_COLOR"];

export default {
  "terminal.info": plain<"terminal.info">("terminal", z.object({}), (_, { host: { env } }) => ({
    tty: { in: isatty(0), out: isatty(1), err: isatty(2) },
    ...terminalSize(),
    env: Object.fromEntries(DESCRIBING.flatMap((name) => (env[name] === undefined ? [] : [[name, env[name]]]))),
  })),

  "terminal.read": plain<"terminal.read">("terminal", z.object({ raw: z.optional(z.boolean()) }), ({ raw }, call) =>
    terminalOf(call.host).read(raw === true, (event) => call.emit(event), call.signal),
  ),

  "terminal.write": {
    ...plain<"terminal.write">(
      "terminal",
      z.object({ text: z.string(), to: z.optional(z.enum(["out", "err"])) }),
      ({ text, to }, { host }) => terminalOf(host).write(to === "err" ? process.stderr : process.stdout, text),
    ),
    afterCancel: true,
  },

  "terminal.suspend": plain<"terminal.suspend">("terminal", z.object({}), (_, { host }) => terminalOf(host).suspend()),
} satisfies Family<TerminalOperations>;
