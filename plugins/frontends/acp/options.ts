// The pickers that an editor shows beside its prompt box.
import type { SessionConfigOption, SessionModeState } from "@agentclientprotocol/sdk";
import { fail, type Kernel, type Mode, type SessionInfo, type ThinkLevel } from "../../sdk/index.ts";

const MODES: { id: Mode; name: string; description: string }[] = [
  { id: "auto", name: "Auto", description: "Edits and runs commands in the sandbox without asking" },
  { id: "sentinel", name: "Sentinel", description: "Asks before every change" },
  { id: "architect", name: "Architect", description: "Reads and plans, and changes nothing" },
];
const THINK_LEVELS: ThinkLevel[] = ["off", "low", "medium", "high"];
const UNSET = "default";

export const modeState = ({ mode }: SessionInfo): SessionModeState => ({ currentModeId: mode, availableModes: MODES });

export async function configOptions(
  kernel: Kernel,
  { mode, model, think }: SessionInfo,
): Promise<SessionConfigOption[]> {
  const providers = await kernel.call("model.providers", {}).catch(() => []);
  const offered = providers.flatMap(({ name, ready, defaultModel }) =>
    ready && defaultModel ? `${name}/${defaultModel}` : [],
  );
  const choices = (current: string, others: string[]) => ({
    type: "select" as const,
    currentValue: current,
    options: [...new Set([...others, current])].map((value) => ({ value, name: value })),
  });
  const modes = MODES.map(({ id, ...words }) => ({ value: id, ...words }));
  return [
    { id: "mode", name: "Mode", category: "mode", type: "select", currentValue: mode, options: modes },
    { id: "model", name: "Model", category: "model", ...choices(model ?? UNSET, offered) },
    { id: "think", name: "Thinking", category: "thought_level", ...choices(think ?? UNSET, THINK_LEVELS) },
  ];
}

/** The kernel checks the value. */
export function change(kernel: Kernel, option: string, value: unknown): Promise<SessionInfo> {
  if (!["mode", "model", "think"].includes(option)) fail("invalid", `There is no option "${option}".`);
  return kernel.call("session.set", value === UNSET ? {} : { [option]: value });
}
