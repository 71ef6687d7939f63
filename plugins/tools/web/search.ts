import { Conversation, type Tool } from "../../sdk/index.ts";

const system =
  "Search the web for the user's query. Report what the pages say, briefly and with the URL of each. " +
  "Quote version numbers, names and code exactly. If you find nothing, say so.";

/** A model call of its own, so that nothing of the conversation but the query can reach a search engine. */
export const webSearch: Tool<{ query: string }> = async ({ query }, kernel) => {
  const { content } = await new Conversation().complete(
    kernel,
    { system, tools: [] },
    [{ role: "user", content: [{ type: "text", text: query }] }],
    { webSearch: true, maxTokens: 4096 },
  );
  const text = content.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
  return text.trim() ? { data: text } : { message: "The search returned nothing. Try other words." };
};
