import { existsSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod/mini";
import { toFailure } from "../../sandbox/errors.ts";
import type { HookAnswer, HookCall } from "../contract.ts";
import type { Call, Host, PluginInfo } from "../host.ts";
import type { CapabilityName } from "../names.ts";
import { storageFolder } from "../storage/folder.ts";
import { validate } from "../validate.ts";

const MAX_ANSWER_CHARACTERS = 30_000;
const answerSchema = z.object({ veto: z.optional(z.string()), context: z.optional(z.string()) });

/** Spares starting a plugin that would have nothing to do here. */
export function isNeeded(host: Host, plugin: PluginInfo): boolean {
  const [{ project, settings }, { name, activation }] = [host, plugin.manifest];
  if (settings.decisions.off?.includes(name)) return false;
  const exists = (need: string) => {
    if (need === ":settings") return [settings.user, settings.project].some(({ plugins }) => plugins?.[name]);
    if (need === ":started") return host.hasStarted(plugin);
    if (need === ":storage") return existsSync(storageFolder(project, name));
    return existsSync(need.startsWith("~/") ? join(project.home, need.slice(2)) : join(project.root, need));
  };
  return activation?.some(exists) ?? true;
}

/** Each hook's answer. One that fails before a tool call vetoes it: a guard that is down lets nothing through. */
export async function runHooks(call: Call, hook: HookCall): Promise<(HookAnswer & { from: string })[]> {
  const { host, session } = call;
  const answers: (HookAnswer & { from: string })[] = [];
  for (const plugin of host.plugins()) {
    if (!plugin.manifest.hooks?.includes(hook.point) || !isNeeded(host, plugin)) continue;
    const from = plugin.manifest.name;
    const requested = Object.keys(plugin.manifest.capabilities) as CapabilityName[];
    const needs = requested.filter((capability) => !["approve", "tools", "agents"].includes(capability));
    // A hook that needs what this task was not given has no part in it, unless it is a guard.
    const isBarred = call.ceilings.some(({ without }) => without?.some((capability) => needs.includes(capability)));
    if (isBarred && call.context.step && hook.point !== "before_tool") continue;
    try {
      const answer = await call.invoke(plugin, "hook", hook, { needs });
      const { veto, context } = host.redacted(validate(answerSchema, answer, "It gave a bad answer"));
      answers.push({
        from,
        veto: veto?.slice(0, MAX_ANSWER_CHARACTERS),
        context: context?.slice(0, MAX_ANSWER_CHARACTERS),
      });
    } catch (error) {
      call.signal.throwIfAborted();
      const text = host.redactor.text(`The ${from} plugin's hook failed: ${toFailure(error).message}`);
      if (hook.point === "before_tool") answers.push({ from, veto: text });
      else session.publish({ type: "notice", level: "warning", text });
    }
  }
  return answers;
}
