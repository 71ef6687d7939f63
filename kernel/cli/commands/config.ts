import { join } from "node:path";
import { MwkError } from "../../../sandbox/errors.ts";
import type { Subcommand } from "../subcommands.ts";

function readValue(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

export default ((program, cli) =>
  program
    .command("config")
    .description("show your settings, or set one")
    .argument("[key]", "such as mode or budget.usd")
    .argument("[value]", "JSON, or plain text")
    .option("--unset", "remove the key")
    .action((key: string | undefined, value: string | undefined, { unset }) =>
      cli.withKernel(async (_, { settings, project }) => {
        const path = key?.split(".") ?? [];
        if (key && (unset || value !== undefined))
          await settings.configure(path, value === undefined ? undefined : readValue(value));
        const found = path.reduce<unknown>((parent, name) => Object(parent)[name], settings.user);
        if (!key) process.stderr.write(`${join(project.home, "config.json")}\n`);
        if (found !== undefined) cli.print(typeof found === "string" ? found : JSON.stringify(found, null, 2));
        else if (!unset) throw new MwkError("not_found", `${key} is not set.`);
      }),
    )) satisfies Subcommand;
