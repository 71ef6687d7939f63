import type { Mode } from "../../../sdk/index.ts";
import { oneLine } from "../terminal/text.ts";
import type { Scene } from "./command.ts";

const MODES: { value: Mode; label: string; hint: string }[] = [
  { value: "auto", label: "auto", hint: "works in the project and the sandbox without asking" },
  { value: "sentinel", label: "sentinel", hint: "asks before every change and command" },
  { value: "architect", label: "architect", hint: "reads and plans, and changes nothing" },
];

export async function chooseMode({ ui, chat }: Scene, input: string): Promise<void> {
  const named = MODES.find(({ value }) => value === input.toLowerCase())?.value;
  if (input && !named) throw new Error(`There is no mode "${input}". Use auto, sentinel or architect.`);
  const mode = named ?? (await ui.dialogs.pick("Mode", MODES, chat.info?.mode));
  if (!mode) return;
  await chat.set({ mode });
  ui.transcript.note(`The mode is ${mode}.`);
}

/** Loosening takes a second, deliberate choice. */
async function confirm({ ui }: Scene, question: string, action: string): Promise<boolean | undefined> {
  return ui.dialogs.pick(question, [
    { value: false, label: "Leave it" },
    { value: true, label: action },
  ]);
}

export async function forbidden(scene: Scene, input: string): Promise<void> {
  const { ui, chat } = scene;
  if (input) {
    // The path may have come from `@` completion.
    const value = input.replace(/^@?"(.*)"$/, "$1").replace(/^@(?=[^/]*\.[^/]*$|[^/]*$)/, "");
    const { warning } = await chat.kernel.call("policy.forbid", { kind: "path", value });
    ui.transcript.note(`${value} is forbidden.`);
    if (warning) ui.transcript.note(warning, "warning");
    return;
  }
  const { bans } = await chat.kernel.call("policy.view", {});
  if (bans.length === 0) return ui.transcript.note("Nothing is forbidden. /forbidden PATH bans a path.");
  const options = bans.map(({ kind, value, suspended }) => ({
    value: { kind, value },
    label: oneLine(value),
    hint: kind + (suspended ? " · lifted for this session" : ""),
  }));
  const ban = await ui.dialogs.pick("Forbidden. Choose a ban to remove it.", options);
  if (!ban || !(await confirm(scene, `Remove the ban on ${ban.value}?`, "Remove it"))) return;
  await chat.kernel.call("policy.unforbid", ban);
  ui.transcript.note(`${ban.value} is no longer forbidden.`);
}

export async function grants(scene: Scene): Promise<void> {
  const { ui, chat } = scene;
  const { plugins, rules } = await chat.kernel.call("policy.view", {});
  const forget = async (key: string) => {
    if (!(await confirm(scene, `Forget ${key}?`, "Forget it"))) return;
    await chat.kernel.call("policy.forget", { key });
    ui.transcript.note(`mwk will ask again about ${key}.`);
  };
  const review = async ({ name, held, revoked }: (typeof plugins)[number]) => {
    const change = await ui.dialogs.pick(`What ${name} may do. Choose one to change it.`, [
      ...held.map((capability) => ({ value: { capability, granted: false }, label: capability, hint: "granted" })),
      ...revoked.map((capability) => ({ value: { capability, granted: true }, label: capability, hint: "revoked" })),
    ]);
    const verb = change?.granted ? "Grant" : "Revoke";
    if (!change || !(await confirm(scene, `${verb} ${change.capability} for ${name}?`, `${verb} it`))) return;
    await chat.kernel.call("policy.grant", { plugin: name, ...change });
    ui.transcript.note(`${name} ${change.granted ? "now holds" : "no longer holds"} ${change.capability}.`);
  };
  const action = await ui.dialogs.pick("Standing answers and plugins", [
    ...rules.map(({ key, reach }) => ({ value: () => forget(key), label: oneLine(key), hint: `allowed: ${reach}` })),
    ...plugins.map((plugin) => ({
      value: () => review(plugin),
      label: oneLine(plugin.name),
      hint: plugin.held.join(", ") + (plugin.revoked.length > 0 ? ` · revoked: ${plugin.revoked.join(", ")}` : ""),
    })),
  ]);
  await action?.();
}

export async function frontend({ ui, chat }: Scene, name: string): Promise<void> {
  if (!name) throw new Error("Name a front end: /ui NAME. mwk plugin list shows what is installed.");
  await chat.kernel.call("policy.frontend", { name });
  ui.transcript.note(`From now on mwk starts ${name}. mwk --ui tui brings this one back.`);
}
