import { definePlugin, type Failure, type Todo, type Tool } from "../../sdk/index.ts";

const task: Tool<{ name: string; prompt: string; readOnly?: boolean; paths?: string[] }> = async (args, kernel) => {
  const { name, prompt, readOnly, paths } = args;
  try {
    const { text } = await kernel.call("agents.run", { name, prompt, ceiling: { readOnly, paths } });
    return { data: text || "(no report)" };
  } catch (error) {
    // Its share running out ends the sub-agent, not the turn.
    if ((error as Failure).code !== "budget") throw error;
    return { message: `The sub-agent stopped early. ${(error as Failure).message}`, isError: true };
  }
};

const todo: Tool<{ items: Todo[] }> = async ({ items }, kernel) => {
  await kernel.call("session.report", { type: "todos", items });
  return { message: `${items.filter(({ status }) => status === "done").length} of ${items.length} done.` };
};

const ask_user: Tool<{ question: string; options?: string[] }> = async ({ question, options }, kernel) => {
  const { answer } = await kernel.call("session.ask", { text: question, options });
  if (answer === undefined) return { message: "No answer came. Choose sensibly, and say what you assumed." };
  return { message: `The user answered: ${answer}` };
};

const propose_plan: Tool<{ plan: string }> = async ({ plan }, kernel) => {
  try {
    await kernel.call("session.propose", { plan });
    return { message: "The plan is approved, and the mode is now auto. Carry it out." };
  } catch (error) {
    if ((error as Failure).code !== "consent") throw error;
    return { message: "Nobody is here to approve the plan. Give it, in full, as your answer." };
  }
};

const search_sessions: Tool<{ query: string }> = async ({ query }, kernel) => {
  const found = await kernel.call("conversation.search", { words: query.trim().split(/\s+/) });
  if (found.length === 0) return { message: "No saved session has all of those words. Try fewer." };
  return found
    .map(({ session, updatedAt, role, excerpt }) => `[${session}, ${updatedAt}, ${role}]\n${excerpt}`)
    .join("\n\n");
};

export default definePlugin({ tools: { task, todo, ask_user, propose_plan, search_sessions } });
