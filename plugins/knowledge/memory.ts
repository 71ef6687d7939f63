import { fail, type Kernel } from "../sdk/index.ts";

const KEY = "memories";
const MAX_CHARACTERS = 4000;

export async function recall(kernel: Kernel): Promise<string[]> {
  const { value } = await kernel.call("storage.get", { key: KEY });
  return value ? value.split("\n") : [];
}

export const numbered = (memories: string[]): string =>
  memories.map((text, index) => `${index + 1}. ${text}`).join("\n");

/** Removes the memory with the number `forget`, adds `text`, and returns them all. */
async function revise(kernel: Kernel, { text, forget }: { text?: string; forget?: number }): Promise<string[]> {
  const before = await recall(kernel);
  if (forget !== undefined && !before[forget - 1]) fail("invalid", `There is no memory ${forget}.`);
  const added = text?.replace(/\s+/g, " ").trim();
  const after = [...new Set([...before.filter((_, index) => index + 1 !== forget), ...(added ? [added] : [])])];
  const value = after.join("\n");
  if (value.length > MAX_CHARACTERS)
    fail(
      "invalid",
      `Memories are limited to ${MAX_CHARACTERS} characters in all. Shorten this one, or forget another.`,
    );
  await kernel.call("storage.set", { key: KEY, value });
  return after;
}

/** `revise`, one call at a time: a reply's calls may run side by side. */
export function createReviser(): typeof revise {
  let last: Promise<unknown> = Promise.resolve();
  return (kernel, change) => {
    const next = last.then(() => revise(kernel, change));
    last = next.catch(() => {});
    return next;
  };
}
