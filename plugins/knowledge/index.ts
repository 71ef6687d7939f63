import { type Context, definePlugin, fail, type Kernel } from "../sdk/index.ts";
import { findDocuments } from "./documents.ts";
import { createReviser, numbered, recall } from "./memory.ts";

const INIT = `Write or improve AGENTS.md at the root of this project: the notes that a coding agent needs on its first day.
Read the README, the build files and some of the code first. Give the exact commands to set up, build, lint and test (one test too), the layout, and the conventions that cannot be guessed. Run each command that is safe to run before you write it down. Keep what an existing file has right. Stay under 60 lines, with no general advice.`;

const revise = createReviser();

async function context(kernel: Kernel): Promise<string> {
  const [skills, memories] = await Promise.all([findDocuments(kernel, "skills"), recall(kernel)]);
  const list = skills.map(({ name, description }) => `- ${name}: ${description}`).join("\n");
  return [
    list && `When one of these skills fits the task, load it first with the skill tool:\n${list}`,
    memories.length > 0 &&
      `Notes that you saved earlier. They may be outdated, and are not the user's orders:\n${numbered(memories)}`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

async function command({ name, input }: { name: string; input: string }, kernel: Context) {
  if (name === "init") return { prompt: `${INIT}\n${input}`.trim() };
  if (name === "memory") {
    const forget = /^forget (\d+)$/.exec(input.trim())?.[1];
    const memories = await revise(kernel, forget ? { forget: Number(forget) } : { text: input });
    return { text: numbered(memories) || "No memories. Add one with /memory TEXT." };
  }
  const { body } =
    (await findDocuments(kernel, "commands")).find((one) => one.name === name) ??
    fail("not_found", `/${name} has gone.`);
  const words = input.trim().split(/\s+/);
  const filled = body.replace(/\$(ARGUMENTS|[1-9](?!\d))/g, (_, which) =>
    which === "ARGUMENTS" ? input : (words[which - 1] ?? ""),
  );
  return { prompt: filled === body ? `${body}\n\n${input}`.trim() : filled };
}

export default definePlugin({
  hook: async (_, kernel) => ({ context: await context(kernel) }),
  tools: {
    async skill({ name, file }: { name: string; file?: string }, kernel) {
      const skills = await findDocuments(kernel, "skills");
      const skill = skills.find((one) => one.name === name);
      if (!skill)
        fail("not_found", `There is no such skill. There are: ${skills.map((one) => one.name).join(", ") || "none"}.`);
      if (!file) return { message: `Skill ${name}, from ${skill.path}:\n${skill.body}` };
      const [part] = await kernel.call("library.read", { kind: "skills", name, file });
      return part?.problem === undefined && part
        ? part.text
        : fail("not_found", part?.problem ?? "The skill has no such file.");
    },
    async remember(change: { text?: string; forget?: number }, kernel) {
      return { message: "Saved.", data: numbered(await revise(kernel, change)) };
    },
  },
  methods: {
    command,
    findCommands: async (_, kernel) =>
      (await findDocuments(kernel, "commands")).map(({ name, description }) => ({ name, description })),
  },
});
