// What the person has typed in this project, oldest first.
import type { Kernel } from "../../../sdk/index.ts";

const KEY = "history";
const MAX_ENTRIES = 100;
const MAX_ENTRY_LENGTH = 4000;

export async function loadHistory(kernel: Kernel): Promise<string[]> {
  const { value } = await kernel.call("storage.get", { key: KEY });
  const stored = value ? (JSON.parse(value) as { format: number; entries: string[] }) : { format: 1, entries: [] };
  if (stored.format !== 1) throw new Error("The input history was saved by a newer mwk. Upgrade to use it.");
  return stored.entries;
}

/** Reads first, so that what another mwk has added meanwhile stays. */
export async function addToHistory(kernel: Kernel, text: string): Promise<void> {
  if (text.length > MAX_ENTRY_LENGTH) return;
  const entries = [...(await loadHistory(kernel)).filter((entry) => entry !== text), text].slice(-MAX_ENTRIES);
  await kernel.call("storage.set", { key: KEY, value: JSON.stringify({ format: 1, entries }) });
}
