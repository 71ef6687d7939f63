import { MODES } from "../../capabilities/names.ts";
import { MwkError } from "../../sandbox/errors.ts";
import type { SessionChoices } from "../session.ts";

export const usageError = (problem: string) => new MwkError("config", `${problem} See "mwk --help".`);

type Flags = { mode?: string; model?: string; "budget-usd"?: string };

export function choicesOf({ mode: modeName, model, "budget-usd": dollars }: Flags): SessionChoices {
  const mode = MODES.find((name) => name === modeName);
  if (modeName !== undefined && !mode) throw usageError(`--mode is one of ${MODES.join(", ")}, not "${modeName}".`);
  if (dollars !== undefined && !/^(\d+\.?\d*|\.\d+)$/.test(dollars))
    throw usageError(`--budget-usd takes an amount such as 2.50, not "${dollars}".`);
  return { mode, model, limits: dollars === undefined ? {} : { usd: Number(dollars) } };
}
