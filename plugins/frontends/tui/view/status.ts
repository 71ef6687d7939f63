import type { SessionInfo, Spend } from "../../../sdk/index.ts";
import { style } from "../terminal/style.ts";
import { oneLine, widthOf } from "../terminal/text.ts";

export interface Meter {
  context?: number;
  contextWindow?: number;
  total?: Spend;
}

const MODE_PAINTS = { auto: style.dim, sentinel: style.cyan, architect: style.magenta };

export function cost({ usd, unpricedCalls }: Spend): string {
  const known = `$${usd.toFixed(usd > 0 && usd < 0.1 ? 3 : 2)}`;
  if (unpricedCalls === 0) return known;
  return usd > 0 ? `${known} + unknown` : "cost unknown";
}

/** Nothing until the model has said: a resumed session is not empty. */
function contextUsed({ context, contextWindow }: Meter): string[] {
  if (!context) return [];
  if (!contextWindow) return [style.dim(`${(context / 1000).toFixed(1)}k context`)];
  const percent = Math.ceil((100 * context) / contextWindow);
  return [(percent >= 80 ? style.yellow : style.dim)(`${percent}% context`)];
}

export function statusLine(session: SessionInfo, meter: Meter, width: number): string {
  const model = oneLine(session.model ?? "no model");
  const think = session.think && session.think !== "off" ? ` (${session.think})` : "";
  const mode = MODE_PAINTS[session.mode](session.mode);
  const sandbox = session.noSandbox ? style.red("NO SANDBOX") : style.dim("sandbox");
  const spent = [...contextUsed(meter), style.dim(meter.total ? cost(meter.total) : "$0.00")];
  const line = (...parts: string[]) => `  ${parts.join(style.dim(" · "))}`;
  const name = style.dim(model.slice(model.indexOf("/") + 1) + think);
  const fitting = [line(style.dim(model + think), mode, sandbox, ...spent), line(name, mode, sandbox, ...spent)];
  // In a narrow window, what bears on safety comes first.
  return fitting.find((candidate) => widthOf(candidate) <= width) ?? line(mode, sandbox, ...spent, name);
}
